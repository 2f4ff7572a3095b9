"""The choices of the `fusion` group: each gathers what its rule in longdoc.merging needs, and calls it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from longdoc import merging
from longdoc.config.settings import Section, Share
from longdoc.data.batching import Example, targets_of
from longdoc.errors import LongdocError
from longdoc.merging import Weights
from longdoc.training.module import DocumentModule
from longdoc.training.stages import StageRunner


@dataclass
class SubModels:
    """Trained sub-models. The measurements load one into `module`, so they leave its weights changed."""

    module: DocumentModule
    training: StageRunner
    validation: Sequence[Example]
    start: Weights
    models: list[Weights] = field(default_factory=list)
    examples: list[Sequence[Example]] = field(default_factory=list)

    def log_likelihood(self, weights: Weights) -> float:
        self.module.load_state_dict(weights)
        logits = self.training.logits(self.module, self.validation).nan_to_num(0, 0, 0).numpy()
        return -self.module.calibrated_metrics(logits, targets_of(self.validation))["loss"]

    def fishers(self, count: int) -> list[Weights]:
        """Each parameter's mean squared gradient, over single examples with their true labels."""
        result = []
        for index in range(len(self.models)):
            sample = self._load_with_sample(index, count)
            totals = {name: torch.zeros_like(parameter) for name, parameter in self.module.named_parameters()}
            learning = {name: one for name, one in self.module.named_parameters() if one.requires_grad}
            for example in sample:
                loss = self.module.loss(self.module.chunk_logits([example]), targets_of([example]))
                gradients = torch.autograd.grad(loss, list(learning.values()), allow_unused=True)
                for name, gradient in zip(learning, gradients, strict=True):
                    if gradient is not None:
                        totals[name].addcmul_(gradient, gradient, value=1 / len(sample))
            result.append({name: total.cpu() for name, total in totals.items()})
        return result

    def grams(self, count: int) -> list[Weights]:
        """The mean outer product of each linear layer's inputs."""
        return [self._grams(self._load_with_sample(index, count)) for index in range(len(self.models))]

    def _grams(self, sample: list[Example]) -> Weights:
        names = {module: name for name, module in self.module.named_modules() if isinstance(module, nn.Linear)}
        sums: dict[nn.Module, tuple[Any, int]] = {}

        def add(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            rows = inputs[0].flatten(0, -2).float()
            total, seen = sums.get(module, (0, 0))
            with torch.autocast(rows.device.type, enabled=False):
                sums[module] = total + rows.T @ rows, seen + len(rows)

        hooks = [module.register_forward_pre_hook(add) for module in names]
        with torch.no_grad():
            for example in sample:  # one input is never dealt to several threads, whose hooks would race
                self.module.chunk_logits([example])
        for hook in hooks:
            hook.remove()
        return {f"{name}.weight": (sums[one][0] / sums[one][1]).cpu() for one, name in names.items() if one in sums}

    def _load_with_sample(self, index: int, count: int) -> list[Example]:
        self.module.eval().load_state_dict(self.models[index])
        examples = self.examples[index]
        return [
            examples[row]
            for row in np.random.default_rng(self.training.settings.seed).permutation(len(examples))[:count]
        ]


class Average(Section):
    def merge(self, trained: SubModels) -> Weights:
        return merging.average(trained.models)


class Weighted(Section):
    def merge(self, trained: SubModels) -> Weights:
        return merging.weighted(trained.models, merging.choose_weights(trained.models, trained.log_likelihood))


class TaskArithmetic(Section):
    scale: PositiveFloat

    def merge(self, trained: SubModels) -> Weights:
        return merging.task_arithmetic(trained.start, trained.models, self.scale)


class Ties(Section):
    keep: Annotated[float, Field(gt=0, le=1)]
    scale: PositiveFloat

    def merge(self, trained: SubModels) -> Weights:
        return merging.ties(trained.start, trained.models, self.keep, self.scale)


class Dare(Section):
    drop: Annotated[float, Field(ge=0, lt=1)]
    scale: PositiveFloat

    def merge(self, trained: SubModels) -> Weights:
        generator = torch.Generator().manual_seed(trained.training.settings.seed)
        return merging.dare(trained.start, trained.models, self.drop, self.scale, generator)


class Fisher(Section):
    floor: PositiveFloat
    examples: PositiveInt

    def merge(self, trained: SubModels) -> Weights:
        return merging.fisher(trained.models, trained.fishers(self.examples), self.floor)


class RegMean(Section):
    off_diagonal: Share
    examples: PositiveInt

    def merge(self, trained: SubModels) -> Weights:
        return merging.regmean(trained.models, trained.grams(self.examples), self.off_diagonal)


class GreedySoup(Section):
    def merge(self, trained: SubModels) -> Weights:
        return merging.greedy_soup(trained.models, trained.log_likelihood)


RULES: dict[str, type[Section]] = {
    "average": Average,
    "weighted": Weighted,
    "task_arithmetic": TaskArithmetic,
    "ties": Ties,
    "dare": Dare,
    "fisher": Fisher,
    "regmean": RegMean,
    "greedy_soup": GreedySoup,
}


def configured_rule(fusion: dict[str, Any]) -> Any:
    if fusion.get("name") not in RULES:
        raise LongdocError(f"Unknown merge rule {fusion.get('name')}. Choose from {', '.join(RULES)}.")
    return RULES[fusion["name"]].checked(fusion, "fusion")
