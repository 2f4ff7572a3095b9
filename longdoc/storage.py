"""Where longdoc keeps things, and how it writes them so that no half-written file is trusted."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from longdoc.errors import LongdocError

# LONGDOC_CACHE may name a folder that holds other things, so everything goes into one folder within it.
_OWN_FOLDER = "longdoc-cache"
# Version 0.2 wrote straight into LONGDOC_CACHE, under these names.
_EARLIER_FILES = re.compile(
    r"tokens/[0-9a-f]{32}(\.lock|/tokens\.bin|/index\.npz)"
    r"|selections/[0-9a-f]{16}\.(json|lock)"
    r"|corpora/[0-9a-f]{16}\.arrow(\.lock)?"
    r"|downloads/[0-9a-f]{16}-(ECHR_Dataset\.zip|(20news-18828|antcorpus\.multisource\.data)\.tar\.gz"
    r"|(train|validation|test)-00000-of-00001\.parquet)(\.lock)?"
)


def expanded(path: str | Path) -> Path:
    """With ~ as the home folder. Path.expanduser raises for a file with a name such as ~cases.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_root() -> Path:
    return Path(os.environ.get("LONGDOC_CACHE") or platformdirs.user_cache_dir("longdoc")).expanduser()


def cache_folder(section: str) -> Path:
    """A folder of the cache, such as "tokens". Only its owner can read it, because it holds recoverable text."""
    folder = cache_root() / _OWN_FOLDER / section
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder


def clear_cache() -> None:
    """Remove what longdoc wrote, and nothing else."""
    root = cache_root()
    if (root / _OWN_FOLDER).exists():
        shutil.rmtree(root / _OWN_FOLDER)
    for pattern in ("tokens/*/*", "tokens/*", "selections/*", "corpora/*", "downloads/*"):
        for path in list(root.glob(pattern)):
            if path.is_file() and _EARLIER_FILES.fullmatch(name := path.relative_to(root).as_posix()):
                path.unlink()
                for folder in Path(name).parents[:-1]:
                    with suppress(OSError):  # it goes only if it is empty
                        (root / folder).rmdir()


def check_replaceable(path: Path, own_opening: str) -> None:
    """Refuse to write over a file, unless it is empty or opens as longdoc's own output of that kind does."""
    if path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            opening = file.read(1_000_000)
        if not opening or re.match(own_opening, opening):
            return
    if path.exists():
        raise LongdocError(
            f"{path} exists, and is not an earlier output of this command. Choose another --output, or remove the file."
        )


@contextmanager
def atomic(path: Path, within: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, which becomes `path` only if the block succeeds.

    The scratch path lies beside `path`, or `within` another folder on the same disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=within or path.parent, prefix=".partial-") as scratch:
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


def new_name() -> str:
    """For a new folder. Such names sort by time."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def digest(value: Any) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
