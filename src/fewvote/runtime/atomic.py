"""Replace a file all at once, so that a failure leaves the old one whole."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewvote.errors import InputError


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block ends without an error."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    draft = target.with_name(f".fewvote-{os.urandom(8).hex()}{Path(path).suffix}")
    try:
        # A draft is never more public than the file that it replaces.
        draft.touch(mode=0o600 if target.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from error
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: str | Path, content: bytes) -> None:
    with atomic_path(Path(path)) as draft:
        draft.write_bytes(content)
