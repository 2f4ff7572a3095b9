"""Tokenise whole documents, keeping each token's place in the text."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import tokenizers
from tokenizers import normalizers

from longdoc.data.text import ARABIC_MARKS, Positions, Span, blocks
from longdoc.data.words import INVISIBLE
from longdoc.errors import LongdocError

_BLOCK = 50_000  # characters. A huge document goes in blocks, which bounds memory and uses every core.
_BLOCKS_AT_ONCE = 64


@dataclass(frozen=True, slots=True, eq=False)
class TokenizedText:
    text: str
    ids: Positions  # with no special tokens
    ends: Positions  # the character offset at which each token ends

    def __len__(self) -> int:
        return len(self.ids)

    def cuts(self, characters: Positions) -> Positions:
        """Character offsets as distinct token offsets, from 0 to the number of tokens."""
        tokens = np.searchsorted(self.ends, characters, side="right")
        return np.unique(np.concatenate([[0], tokens, [len(self)]]))

    def characters(self, span: Span) -> Span:
        """A token span in characters. The white space before a token counts as part of it."""
        start, end = span
        return int(self.ends[start - 1]) if start else 0, int(self.ends[end - 1]) if end < len(self) else len(self.text)


class Tokenizer:
    def __init__(self, definition: str) -> None:
        self.definition = definition
        self._backend = tokenizers.Tokenizer.from_str(definition)
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True  # a literal "[SEP]" in a document is only text
        sample = self._backend.encode("a")
        inner = [index for index, special in enumerate(sample.special_tokens_mask) if not special]
        self.prefix = np.array(sample.ids[: inner[0]], dtype=np.int32)
        self.suffix = np.array(sample.ids[inner[-1] + 1 :], dtype=np.int32)
        self.special_count = len(self.prefix) + len(self.suffix)
        if not len(self.prefix):
            raise LongdocError("This model's tokenizer adds no first token such as [CLS]. longdoc needs an encoder.")

    @classmethod
    def adopt(cls, pretrained: Any, normalize_arabic: bool) -> Self:
        """A private copy of a transformers tokenizer. Normalising inside it keeps offsets true to the original text."""
        backend = tokenizers.Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
        backend.no_truncation()
        backend.no_padding()
        without_marks = normalizers.Replace(tokenizers.Regex(ARABIC_MARKS), "") if normalize_arabic else None
        visible = normalizers.Replace(tokenizers.Regex(INVISIBLE), "")
        steps = visible, normalizers.NFKC(), without_marks, backend.normalizer
        backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        return cls(backend.to_str())

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.definition,)

    def __call__(self, texts: Sequence[str]) -> Iterator[TokenizedText]:
        encoded = self._encode([(text, span) for text in texts for span in blocks(text, _BLOCK, (" ", "\n"))])
        for text in texts:
            ids, ends = zip(*(next(encoded) for _ in blocks(text, _BLOCK, (" ", "\n"))), strict=True)
            yield TokenizedText(text, np.concatenate(ids), np.maximum.accumulate(np.concatenate(ends)))

    def _encode(self, pieces: list[tuple[str, Span]]) -> Iterator[tuple[Positions, Positions]]:
        def encode(first: int) -> list[tokenizers.Encoding]:
            texts = [text[start:end] for text, (start, end) in pieces[first : first + _BLOCKS_AT_ONCE]]
            return self._backend.encode_batch(texts, add_special_tokens=False) if texts else []

        with ThreadPoolExecutor(1) as ahead:  # the tokenizer takes the next batch while Python unpacks this one
            coming = ahead.submit(encode, 0)
            for first in range(0, len(pieces), _BLOCKS_AT_ONCE):
                encodings, coming = coming.result(), ahead.submit(encode, first + _BLOCKS_AT_ONCE)
                for row, encoding in enumerate(encodings, first):
                    ends = np.array([end for _, end in encoding.offsets], dtype=np.int32)
                    yield np.array(encoding.ids, dtype=np.int32), ends + pieces[row][1][0]

    def sequence(self, text: TokenizedText, spans: Sequence[Span]) -> Positions:
        """One encoder input: the spans' tokens between the special ones."""
        return np.concatenate([self.prefix, *(text.ids[start:end] for start, end in spans), self.suffix])
