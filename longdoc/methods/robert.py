"""Recurrence over BERT (Pappagari et al. 2019): an LSTM reads the chunk vectors in order."""

from torch import Tensor, nn

from longdoc.methods.hierarchical import Hierarchical


class LastState(nn.Module):
    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_width, width)

    def forward(self, vectors: Tensor, counts: list[int]) -> Tensor:
        _, (state, _) = self.lstm(nn.utils.rnn.pack_sequence(list(vectors.split(counts)), enforce_sorted=False))
        return state[0]


class RoBERT(Hierarchical):
    def build_reader(self) -> nn.Module:
        return LastState(self.encoder.width, self.settings.width)
