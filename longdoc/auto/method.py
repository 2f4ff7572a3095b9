"""`method=auto`: its settings, and the order of its tiers."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveFloat

from longdoc.auto.plan import Plan, recorded_plan
from longdoc.auto.problem import Problem
from longdoc.auto.search import Search
from longdoc.auto.sparse_tier import add_sparse
from longdoc.auto.stack import Stack
from longdoc.config.composer import Composer
from longdoc.config.settings import FitSettings, Section, TrainSettings
from longdoc.errors import LongdocError
from longdoc.results.metrics import macro_f1_interval
from longdoc.training.base import Method, Trained, Training
from longdoc.training.trainer_settings import TrainerSettings

_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(s|min|m|h) ?")
_LOADING_SECONDS = 15  # of torch and an encoder
_PERFECT = 0.995  # macro F1, past which nothing can show a gain


def _seconds(value: Any) -> Any:
    if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
        if not value or _DURATION.sub("", value):
            raise ValueError("it must be a number of seconds, or a time such as 90s, 10m or 1h30m")
        return sum(float(number) * _UNITS[unit] for number, unit in _DURATION.findall(value))
    return value


class AutoSettings(Section):
    time_limit: Annotated[PositiveFloat, BeforeValidator(_seconds)]
    tier: Literal["sparse", "frozen", "fine_tuned"]
    plan: str | None
    encoders: dict[str, str]
    gpu_encoders: dict[str, str] | None


class Auto(Method):
    Settings = AutoSettings

    @classmethod
    def unused_keys(cls, job: FitSettings) -> tuple[str, ...]:
        tier = cls.settings_of(job).tier
        if tier == "fine_tuned":
            return "fusion", "train.epochs"
        used = ("threshold",) if tier == "sparse" else ("threshold", "batch_tokens")
        of_train = (f"train.{key}" for key in TrainSettings.model_fields if key not in used)
        return "fusion", *of_train, *(("encoder", "trainer") if tier == "sparse" else ("encoder.pooling",))

    @classmethod
    def check(cls, job: FitSettings) -> None:
        settings = cls.settings_of(job)
        if settings.plan:
            recorded_plan(settings.plan)
        if settings.tier == "sparse":
            return
        if TrainerSettings.of(job).devices != 1:
            raise LongdocError("method=auto uses one device. To use several, sweep, or choose a method such as hybrid.")
        TrainerSettings.of(job).check()
        if job.encoder.label not in settings.encoders.values():  # the user's own choice
            from longdoc.encoder.loading import pretrained_config

            pretrained_config(job.encoder.name)

    @classmethod
    def learn_from(cls, settings: AutoSettings, training: Training) -> Trained:
        plan = Plan(training.workspace, settings.time_limit, settings.plan)
        problem = Problem.of(training.data, training.settings.seed)
        search = Search(training, problem, plan, Stack.of(problem, training.settings.train.threshold))
        add_sparse(search)
        if settings.tier != "sparse":
            try:
                _add_encoders(search, settings)
            except LongdocError as error:  # such as no network for the download
                search.say(f"The encoder's tiers stopped, and the model so far is kept. {error}")
        stack = search.stack
        assert search.model
        estimate = macro_f1_interval(stack.truth, stack.held_out[1], problem.task)
        details = {"tiers": search.tiers, "plan": plan.decisions}
        final = stack.final
        reported = estimate, details, search.summary
        return Trained(search.model, final.logits, problem.held_out, final.calibrator, *reported, stack.held_out)


def _add_encoders(search: Search, settings: AutoSettings) -> None:
    if search.stack.macro_f1 >= _PERFECT:
        search.say("No encoder was tried, because the held-out documents leave nothing to gain.")
        return
    if not search.plan.decide("encoder", lambda: search.plan.left() > _LOADING_SECONDS):
        search.say("No time was left for an encoder.")
        return
    from longdoc.auto.frozen_tier import add_frozen

    add_frozen(search)
    if settings.tier == "frozen":
        return
    from longdoc.auto.fine_tuned_tier import add_fine_tuned
    from longdoc.training.placement import Placement

    job, language = search.training.settings, search.problem.task.language

    def encoder() -> str:
        by_default = job.encoder.label in settings.encoders.values()
        if settings.gpu_encoders and by_default and Placement.of(job).device.type == "cuda":
            return settings.gpu_encoders.get(language) or settings.gpu_encoders["other"]
        return job.encoder.label

    if (label := search.plan.decide("encoder to fine-tune", encoder)) == job.encoder.label:
        add_fine_tuned(search, job.encoder.name, label)
    elif label:
        add_fine_tuned(search, Composer().encoders().get(label, label), label)
