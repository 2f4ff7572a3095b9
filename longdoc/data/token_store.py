"""A cache of tokenised documents, found by their text, so that splits, folds and later runs tokenise each once.

A folder holds the documents that were new to one call: their tokens in a memory-mapped file, and an index.
"""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from longdoc.data.tokens import TokenizedText, Tokenizer
from longdoc.progress import progress
from longdoc.storage import atomic, cache_folder, digest

Found = dict[bytes, np.ndarray]  # by the hash of a text: its ids, and their end offsets


def stored_tokens(texts: Sequence[str], tokenizer: Tokenizer) -> list[TokenizedText]:
    keys = [hashlib.sha256(text.encode()).digest()[:16] for text in texts]
    missing, found = dict(zip(keys, texts, strict=True)), Found()
    root, prefix = cache_folder("tokens"), digest(tokenizer.definition)
    with FileLock(root / f"{prefix}.lock"):
        for folder in root.glob(prefix + "[0-9a-f]" * 16):
            try:
                found |= _read(folder, missing)
            except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
                shutil.rmtree(folder)
        if missing := {key: text for key, text in missing.items() if key not in found}:
            folder = root / f"{prefix}{hashlib.sha256(b''.join(missing)).hexdigest()[:16]}"
            shutil.rmtree(folder, ignore_errors=True)  # it can be there only if its index was damaged
            _write(folder, missing, tokenizer)
            found |= _read(folder, missing)
    return [TokenizedText(text, *found[key]) for text, key in zip(texts, keys, strict=True)]


def _read(folder: Path, wanted: dict[bytes, str]) -> Found:
    """Raises ValueError if the tokens are not those that were written."""
    with np.load(folder / "index.npz") as index:
        keys, bounds, checksums = index["keys"].tolist(), index["bounds"].tolist(), index["checksums"].tolist()
    mapped, found = np.asarray(np.memmap(folder / "tokens.bin", dtype=np.int32, mode="r")), {}
    for key, start, end, checksum in zip(keys, bounds[:-1], bounds[1:], checksums, strict=True):
        if key in wanted:
            if zlib.crc32(mapped[start:end].data) != checksum:
                raise ValueError(f"{folder} is damaged")
            found[key] = mapped[start:end].reshape(2, -1)
    return found


def _write(folder: Path, texts: dict[bytes, str], tokenizer: Tokenizer) -> None:
    bounds, checksums = [0], []
    with atomic(folder) as draft:
        draft.mkdir()
        with (draft / "tokens.bin").open("wb") as file:
            for tokenized in progress(tokenizer(list(texts.values())), "Tokenising", total=len(texts)):
                content = np.stack([tokenized.ids, tokenized.ends]).tobytes()
                file.write(content)
                bounds.append(bounds[-1] + 2 * len(tokenized))
                checksums.append(zlib.crc32(content))
            file.write(bytes(4))  # an empty file cannot be mapped
        np.savez(draft / "index.npz", keys=np.array(list(texts), dtype="V16"), bounds=bounds, checksums=checksums)
