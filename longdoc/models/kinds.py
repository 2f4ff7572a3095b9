"""The names under which classes are saved. Loading looks a name up, and never imports what a folder asks for."""

import pkgutil
from collections.abc import Iterator

from longdoc.errors import LongdocError

_BUILT_IN = {
    "blend": "longdoc.models.blend:Blend",
    "cascade": "longdoc.models.cascade:Cascade",
    "sparse": "longdoc.models.experts.sparse:SparseModel",
    "frozen": "longdoc.models.experts.frozen:FrozenModel",
    "linear": "longdoc.models.linear:LinearModel",
    "neural": "longdoc.models.neural:NeuralModel",
    # The networks that a neural model can hold.
    "encoder": "longdoc.models.network:Network",
    "truncation": "longdoc.methods.truncation:Truncation",
    "sentence_aggregation": "longdoc.methods.sentence_aggregation:SentenceAggregation",
    "key_sentence": "longdoc.methods.key_sentence:KeySentence",
    "longformer": "longdoc.methods.longformer:Longformer",
    "robert": "longdoc.methods.robert:RoBERT",
    "tobert": "longdoc.methods.tobert:ToBERT",
    "fusion": "longdoc.methods.fusion:Fusion",
    "hybrid": "longdoc.methods.hybrid:Hybrid",
    "fusion_one_model": "longdoc.methods.fusion_controls:OneModel",
    "fusion_one_part": "longdoc.methods.fusion_controls:OnePart",
    "fusion_ensemble": "longdoc.methods.fusion_controls:Ensemble",
}


def name_of(kind: type) -> str:
    path = f"{kind.__module__}:{kind.__qualname__}"
    return next((name for name, known in _BUILT_IN.items() if known == path), path)


def kind_named[T](name: str, base: type[T]) -> type[T]:
    """A built-in class, or a subclass of `base` that the user has already imported."""
    for kind in [pkgutil.resolve_name(_BUILT_IN[name])] if name in _BUILT_IN else _subclasses(base):
        if name_of(kind) == name and issubclass(kind, base):
            return kind
    raise LongdocError(
        f"This model uses the method {name!r}, which is not built in, and loading never imports code. If it is yours, "
        "import its module first, or name that module with --plugin."
    )


def _subclasses(base: type) -> Iterator[type]:
    kinds: list[type] = base.__subclasses__()
    for kind in reversed(kinds):  # the newest first: a notebook may have defined a class twice
        yield kind
        yield from _subclasses(kind)
