"""Where longdoc keeps things, and how it writes them so that no half-written file is trusted."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

CACHE_SECTIONS = ("tokens", "selections", "corpora", "downloads")


def cache_root() -> Path:
    return Path(os.environ.get("LONGDOC_CACHE") or platformdirs.user_cache_dir("longdoc")).expanduser()


def cache_folder(section: str) -> Path:
    """One of CACHE_SECTIONS. Only its owner can read it, because it holds recoverable text."""
    folder = cache_root() / section
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder


def clear_cache() -> None:
    """Remove our own sections alone: LONGDOC_CACHE may name a folder that holds other things."""
    for section in CACHE_SECTIONS:
        if (cache_root() / section).exists():
            shutil.rmtree(cache_root() / section)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        draft = Path(scratch) / path.name
        yield draft
        for file in draft.rglob("*") if draft.is_dir() else [draft]:
            if file.is_file():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
        if draft.is_file() and path.is_file():
            shutil.copymode(path, draft)  # a private file stays private
        draft.replace(path)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def digest(value: Any) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
