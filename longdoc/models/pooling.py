"""From the logits of a document's chunks to the document's own."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from longdoc.data.batching import PLACE_FEATURES, Example, places
from longdoc.data.corpus import Task
from longdoc.encoder.pack import Pack


def chunk_pack(examples: Sequence[Example], device: torch.device) -> Pack:
    """The documents as segments of their chunks' rows."""
    return Pack([len(one.chunks) for one in examples], device)


def vectors_of(examples: Sequence[Example]) -> Tensor:
    """Of documents that are already encoded: one row for each chunk, on the CPU."""
    return torch.cat([one.vectors for one in examples if one.vectors is not None])


class ChunkAttention(nn.Module):
    """Weighs a document's chunks by content and place: for each label, where a document has several.

    It starts blank, which is the mean of the chunks' logits.
    """

    def __init__(self, width: int, task: Task) -> None:
        super().__init__()
        outputs = len(task.classes) if task.multilabel else 1
        self.content, self.place = nn.Linear(width, outputs, bias=False), nn.Linear(PLACE_FEATURES, outputs, bias=False)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, vectors: Tensor, logits: Tensor, examples: Sequence[Example]) -> Tensor:
        """The documents' logits, from their chunks' vectors and logits."""
        pack = chunk_pack(examples, vectors.device)
        return pack.sum(self.weights(vectors, examples, pack) * logits.float())

    def weights(self, vectors: Tensor, examples: Sequence[Example], pack: Pack) -> Tensor:
        """[chunks, 1] or [chunks, labels]. Each document's add up to 1."""
        where = torch.from_numpy(places(examples)).to(vectors.device, non_blocking=True)
        scores = (self.content(vectors) + self.place(where)).float()
        if inclusion := [one.inclusion for one in examples if one.inclusion is not None]:
            # A sampled chunk also stands for those that were not read.
            scores = scores - torch.from_numpy(np.log(np.concatenate(inclusion))).to(scores, non_blocking=True)[:, None]
        return pack.softmax(scores)


def pool_logits(logits: Tensor, pooling: str, multilabel: bool) -> Tensor:
    """[chunks, classes] to [classes]: the logits of the chunks' mean or largest probability, or of their votes."""
    if pooling == "vote":
        return _votes(logits, multilabel)
    if not multilabel:
        scores = logits.log_softmax(1)
        return scores.amax(0) if pooling == "max" else scores.logsumexp(0) - math.log(len(logits))
    if pooling == "max":
        return logits.amax(0)
    return functional.logsigmoid(logits).logsumexp(0) - functional.logsigmoid(-logits).logsumexp(0)


def _votes(logits: Tensor, multilabel: bool) -> Tensor:
    """The mean probability is cast as one more vote, split between the sides. It breaks ties and outvotes no chunk."""
    if multilabel:
        share = ((logits > 0).sum(0) + logits.sigmoid().mean(0)) / (len(logits) + 1)
        return share.logit(eps=1e-6)
    votes = functional.one_hot(logits.argmax(1), logits.shape[1]).sum(0)
    return ((votes + logits.softmax(1).mean(0)) / (len(logits) + 1)).clamp(min=1e-12).log()
