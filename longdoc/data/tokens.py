"""Tokenise whole documents once, and keep a corpus's tokens in a memory-mapped cache."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import tokenizers
from filelock import FileLock
from tokenizers import normalizers

from longdoc.data.text import ARABIC_MARKS, Positions, Span, blocks
from longdoc.errors import LongdocError
from longdoc.progress import progress
from longdoc.storage import atomic, cache_folder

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
        if normalize_arabic:
            steps = [normalizers.Replace(tokenizers.Regex(ARABIC_MARKS), ""), backend.normalizer]
            backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        return cls(backend.to_str())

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


class TokenStore:
    """The tokens of many texts, as views into one file that every job on the same texts and tokenizer shares."""

    def __init__(self, texts: Sequence[str], tokenizer: Tokenizer) -> None:
        hasher = hashlib.sha256(f"1 {tokenizer.definition}".encode())
        for text in texts:
            hasher.update(f"{len(text)} {text}".encode())
        self.key = hasher.hexdigest()[:32]
        folder = cache_folder("tokens") / self.key
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with atomic(folder) as draft:
                    draft.mkdir()
                    bounds, seen = [0], {*tokenizer.prefix.tolist(), *tokenizer.suffix.tolist()}
                    with (draft / "tokens.bin").open("wb") as file:
                        for tokenized in progress(tokenizer(texts), "Tokenising", total=len(texts)):
                            file.write(np.stack([tokenized.ids, tokenized.ends]).tobytes())
                            bounds.append(bounds[-1] + 2 * len(tokenized))
                            seen.update(np.unique(tokenized.ids).tolist())
                        file.write(bytes(4))  # an empty file cannot be mapped
                    np.savez(draft / "index.npz", bounds=bounds, vocabulary=sorted(seen))
        with np.load(folder / "index.npz") as index:
            self.vocabulary, bounds = index["vocabulary"], index["bounds"]
        mapped = np.asarray(np.memmap(folder / "tokens.bin", dtype=np.int32, mode="r"))
        self.texts = [
            TokenizedText(text, *mapped[start:end].reshape(2, -1))
            for text, start, end in zip(texts, bounds[:-1], bounds[1:], strict=True)
        ]
