"""Open a model file of either format. No code is run."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from fewvote.errors import InputError
from fewvote.model.arrays import Arrays, Fields
from fewvote.model.compact import SIGNATURE, unpack_compact

ZIP_SIGNATURE = b"PK"
LFS_POINTER = b"version https://git-lfs"
TEXT_SIGNATURES = ("\ufffdFV".encode(), "\x89FV".encode(), "\u2030FV".encode())  # SIGNATURE, decoded and encoded again


@contextmanager
def unpack(path: Any) -> Iterator[tuple[Fields, Arrays]]:
    """Whatever goes wrong while the contents are being made into a model is reported as damage to the file."""
    with Path(path).open("rb") as file:
        start = file.read(len(LFS_POINTER))
        if not start.startswith((SIGNATURE, ZIP_SIGNATURE)):
            raise InputError(f"Cannot load {path}: {_why_no_model(start)}.")
        try:
            yield _contents(file, is_compact=start.startswith(SIGNATURE))
        except MemoryError as error:
            raise InputError(f"Cannot load {path}: it unpacks to more than the memory that is free.") from error
        except EOFError as error:
            raise InputError(f"Cannot load {path}: it is cut off, or damaged so that it ends too early.") from error
        except zlib.error as error:
            raise InputError(f"Cannot load {path}: it is damaged (its bytes changed after it was saved).") from error
        except KeyError as error:
            raise InputError(f"Cannot load {path}: it is damaged or not a fewvote model (missing: {error}).") from error
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, OSError, RuntimeError) as error:
            raise InputError(f"Cannot load {path}: it is damaged or not a fewvote model file ({error}).") from error


def is_model_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)).startswith((SIGNATURE, ZIP_SIGNATURE))


def _contents(file: BinaryIO, is_compact: bool) -> tuple[Fields, Arrays]:
    if is_compact:
        file.seek(len(SIGNATURE))
        return unpack_compact(file.read())
    from fewvote.model.zipped import unzip  # zipfile is slow to import

    return unzip(file)


def _why_no_model(start: bytes) -> str:
    if SIGNATURE.startswith(start) or ZIP_SIGNATURE.startswith(start):
        return "it is empty or cut off"
    if start == LFS_POINTER:
        return "it is a Git LFS pointer, not the model. Run `git lfs pull`"
    if start.startswith(TEXT_SIGNATURES):
        return "it was damaged by being copied as text. Copy it as binary"
    return "it is damaged or not a fewvote model file (it does not start as one does)"
