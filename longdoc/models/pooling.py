"""From the logits of a document's chunks to the document's own."""

import math

from torch import Tensor
from torch.nn import functional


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
