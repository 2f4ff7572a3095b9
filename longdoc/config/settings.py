"""The checked settings of one job. Their defaults and meanings are in conf/."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from longdoc.errors import invalid_settings
from longdoc.storage import expanded

Share = Annotated[float, Field(ge=0, le=1)]
ProperShare = Annotated[float, Field(gt=0, lt=1)]
Percentage = Annotated[float, Field(ge=0, le=100)]
Metric = Annotated[str, Field(pattern="^(accuracy|(macro|micro|weighted)_(precision|recall|f1))$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def checked(cls, values: dict[str, Any], section: str = "") -> Self:
        """Validate a part of the configuration. A group's `name` and `_target_` are not among its settings."""
        naming = {"name", "_target_"} - set(cls.model_fields)
        try:
            return cls.model_validate({key: value for key, value in values.items() if key not in naming})
        except ValidationError as error:
            raise invalid_settings(error, section) from None


class EncoderSettings(Section):
    name: str
    label: str = ""  # the choice that has this name, such as minilm, or else the name
    pooling: Literal["first", "mean"]
    attention_dropout: Annotated[float, Field(ge=0, lt=1)]


class ScaleSettings(Section):
    name: str
    train: PositiveInt | None
    validation: PositiveInt | None
    test: PositiveInt | None
    max_words: PositiveInt | None
    encoders: dict[str, str]  # by language


class TrainSettings(Section):
    epochs: PositiveInt | None
    batch_size: PositiveInt | None
    min_updates: PositiveInt
    batch_tokens: Annotated[int, Field(ge=16)] | None
    lr: PositiveFloat | None
    frozen_layers: Annotated[float, Field(ge=0, lt=1)] = 0.0
    probe_examples: NonNegativeInt
    head_lr_factor: PositiveFloat
    warmup: Share
    weight_decay: NonNegativeFloat
    patience: PositiveInt | None
    class_weights: Literal["none", "balanced"]
    calibration: Literal["auto", "temperature", "none"]
    threshold: ProperShare | None


class WandbSettings(Section):
    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None
    group: str | None
    log_model: bool


class Published(Section):
    """A paper's table, which reports set beside the scores of an experiment that follows it."""

    source: str
    remark: str = ""
    metrics: list[Metric]
    scores: dict[str, dict[str, list[Percentage]]]  # by data set and method, one for each metric

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if any(len(row) != len(self.metrics) for table in self.scores.values() for row in table.values()):
            raise ValueError("each row of scores needs one value for each metric")
        return self

    def of(self, dataset: str, method: str) -> dict[str, Any]:
        """For result.json. A score that the paper does not give is None."""
        row = self.scores.get(dataset, {}).get(method, ())
        scores = dict.fromkeys(self.metrics) | {
            name: value / 100 for name, value in zip(self.metrics, row, strict=False)
        }
        return {"source": self.source, "remark": self.remark, "scores": scores}


class FitSettings(Section):
    """How a model is trained. The open sections are checked by what they name: a method, a rule and the Trainer."""

    method: dict[str, Any]
    fusion: dict[str, Any]
    encoder: EncoderSettings
    train: TrainSettings
    trainer: dict[str, Any]
    normalize_arabic: bool
    seed: Annotated[int, Field(ge=0, lt=2**32)]


class Job(FitSettings):
    """One run of the command: what is trained, on which data, and where the results go."""

    dataset: dict[str, Any]
    scale: ScaleSettings
    wandb: WandbSettings
    output: Path
    published: Published | None = None

    def with_encoder(self, language: str, choices: dict[str, str]) -> Self:
        """Settle `encoder.name=auto`. `choices` holds the model that each choice of the encoder group names."""
        name = self.encoder.name
        if name == "auto":
            by_language = self.method.get("encoders") or self.scale.encoders
            choice = by_language.get(language) or by_language["other"]
            name = choices.get(choice, choice)
        if name.startswith("~"):
            name = str(expanded(name))
        label = next((choice for choice, known in choices.items() if known == name), name)
        return self.model_copy(update={"encoder": self.encoder.model_copy(update={"name": name, "label": label})})


def dotted(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under keys as they are typed, such as train.lr."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
