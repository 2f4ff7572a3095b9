"""Finding a published corpus: in LONGDOC_DATA, or else by a download that is kept in the cache."""

import logging
import os
import tarfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from longdoc.data.readers.tables import TABLE_READERS
from longdoc.errors import MissingData
from longdoc.storage import atomic, cache_folder, digest

logger = logging.getLogger(__name__)

ARCHIVE_SUFFIXES = (".tar.xz", ".tar.gz", ".tgz", ".zip")

_TIMEOUT_SECONDS = 30


def is_archive(path: Path) -> bool:
    return zipfile.is_zipfile(path) or tarfile.is_tarfile(path)


def local_copy(name: str, suffixes: Sequence[str] = ARCHIVE_SUFFIXES) -> Path | None:
    """The file or folder in LONGDOC_DATA called `name`, as it is or with one of the suffixes."""
    if not (root := os.environ.get("LONGDOC_DATA")):
        return None
    candidates = (Path(root).expanduser() / f"{name}{suffix}" for suffix in ("", *suffixes))
    return next((path for path in candidates if path.exists()), None)


def obtain(name: str, url: str | None, *, suffix: str = "", is_sound: Callable[[Path], bool] = is_archive) -> Path:
    """The local copy of `name`, or else the download of `url`, which is saved as `name` plus `suffix`."""
    if found := local_copy(name):
        return found
    if url is None:
        raise _unavailable(name + suffix, "dataset.url is not set", "its publisher")
    path = cache_folder("downloads") / f"{digest(url)}-{Path(name).name}{suffix}"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            logger.info(f"Downloading {name} from {url}")
            try:
                with atomic(path) as draft:
                    _download(url, draft)
                    if not is_sound(draft):
                        raise OSError("the server sent another kind of file")
            except (OSError, ValueError) as error:
                raise _unavailable(name + suffix, f"its download failed ({error})", url) from error
    return path


def own_copy(name: str, path: str | None, why: str) -> str:
    """Where the user keeps a corpus that cannot be downloaded: at `path`, or else in LONGDOC_DATA."""
    if found := path or local_copy(name, list(TABLE_READERS)):
        return str(found)
    raise MissingData(f"{why} Set dataset.path to your own copy, or keep it in LONGDOC_DATA under the name {name}.")


def _download(url: str, path: Path) -> None:
    import pooch

    download = pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS, chunk_size=1 << 16)
    download(url, str(path), None)


def _unavailable(file: str, reason: str, origin: str) -> MissingData:
    root = os.environ.get("LONGDOC_DATA")
    place = f"{Path(root) / file}" if root else f"{file} in a folder, and set LONGDOC_DATA to that folder"
    return MissingData(f"{file} is not in LONGDOC_DATA, and {reason}. Get it from {origin} and save it as {place}.")
