"""result.json, as runs write it and reports read it. The fields that format 1 lacks have defaults."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from longdoc.data.corpus import Task

FORMAT = 2

Fraction = Annotated[float, Field(ge=0, le=1.000001)]
Amount = Annotated[int | float, Field(ge=0, allow_inf_nan=False)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class Versioned(Record):
    format: int


class Metrics(Record):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Fraction]

    accuracy: Fraction
    macro_f1: Fraction
    micro_f1: Fraction


class Estimate(Record):
    """With its 95% interval."""

    macro_f1: Fraction
    low: Fraction
    high: Fraction


class Cost(Record):
    train_seconds: Amount
    train_tokens: Amount
    predict_seconds: Amount
    peak_memory_mb: Amount


class Fingerprints(Record):
    train: str
    validation: str
    test: str


class Counts(Record):
    train: NonNegativeInt
    validation: NonNegativeInt
    test: NonNegativeInt


class Data(Record):
    fingerprints: Fingerprints
    documents: Counts
    notes: list[str]
    cut_documents: int
    unread_share: Fraction
    held_out: int | None = None  # how many documents the `validation` scores are of


class Hardware(Record):
    device: str
    devices: int
    threads: int
    precision: str

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads != 1)}"
        return f"{self.devices} × {self.device}, {threads}, precision {self.precision}"


class Published(Record):
    source: str
    remark: str
    scores: dict[str, Fraction | None]


class Result(Versioned):
    method: str
    fusion: str | None
    dataset: str
    files: list[str] = []  # the names of the user's own, without their folders
    encoder: str | None
    scale: str
    seed: int
    published: Published | None = None
    folds: int | None = None
    validation: Metrics  # of the documents that the method held out
    test: Metrics | None  # pooled over the folds, if there are any
    intervals: dict[str, Estimate] = {}  # of those two
    estimate: Estimate | None = None  # for a run with no test split
    majority: Metrics
    cost: Cost
    warnings: list[str]
    summary: list[str] = []  # the method's own account of its training
    details: dict[str, Any] = {}
    per_class: dict[str, dict[str, Amount]] = {}  # on test, or with none on the held-out documents
    confusion: list[list[int]] | None = None
    task: Task
    data: Data
    stages: dict[str, dict[str, Any]] = {}
    hardware: Hardware
    processor: str | None = None  # the machine's CPU, which is also the `hardware` of a method that needs no torch
    versions: dict[str, Any]
    settings: dict[str, Any]

    @property
    def source(self) -> str:
        """The data, as a user knows it."""
        more = f" and {len(self.files) - 3} more" * (len(self.files) > 3)
        return ", ".join(self.files[:3]) + more or self.dataset
