"""Transformer over BERT (Pappagari et al. 2019): the chunk vectors attend to each other, and are averaged."""

from typing import Self

from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from longdoc.encoder.attention import attend
from longdoc.encoder.pack import Pack
from longdoc.methods.hierarchical import Hierarchical, HierarchySettings


class ChunkTransformer(nn.Module):
    """On packed documents, so no padded chunk enters attention or the mean."""

    def __init__(self, input_width: int, width: int, layers: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.narrow = nn.Linear(input_width, width)
        self.layers = nn.ModuleList(
            nn.ModuleDict(
                {
                    "project": nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)),
                    "output": nn.Sequential(nn.Linear(width, width), nn.Dropout(0.1)),
                    "feed": nn.Sequential(
                        nn.LayerNorm(width),
                        nn.Linear(width, 4 * width),
                        nn.GELU(),
                        nn.Linear(4 * width, width),
                        nn.Dropout(0.1),
                    ),
                }
            )
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, vectors: Tensor, counts: list[int]) -> Tensor:
        pack, hidden = Pack(counts, vectors.device), self.narrow(vectors)
        for project, output, feed in (layer.children() for layer in self.layers):
            query, key, value = project(hidden).unflatten(1, (3, self.heads, -1)).unbind(1)
            hidden = hidden + output(attend(query, key, value, pack, dropout=0.0).flatten(1))
            hidden = hidden + feed(hidden)
        return pack.mean(self.norm(hidden))


class ToBERT(Hierarchical):
    class Settings(HierarchySettings):
        layers: PositiveInt
        heads: PositiveInt

        @model_validator(mode="after")
        def _divisible(self) -> Self:
            if self.width % self.heads:
                raise ValueError("method.width must be a multiple of method.heads")
            return self

    def build_reader(self) -> nn.Module:
        return ChunkTransformer(self.encoder.width, self.settings.width, self.settings.layers, self.settings.heads)
