"""Writing a file so that a crash or a full disk never damages the old one."""

import errno
import os
import shutil
import sys
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Some shared disks hide one machine's locks from another, so another file's draft gets a grace.
_IDLE_SECONDS = 3600


@contextmanager
def _claimed(draft: Path) -> Iterator[None]:
    """Hold a lock that ends with the process. Windows needs none: it keeps an open file."""
    with draft.open("r+b") as stream:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        else:
            stream.close()
        yield


def _draft_prefix(target: Path) -> str:
    return f".gpuboost-{zlib.crc32(os.fsencode(target.name)):08x}-"


def remove_dead_drafts(path: str | os.PathLike[str]) -> None:
    """Those that killed writers left in a file's folder."""
    target = Path(path).expanduser().resolve()
    for draft in target.parent.glob(".gpuboost-*.part"):
        with suppress(OSError):
            is_own = draft.name.startswith(_draft_prefix(target))
            if is_own or time.time() - draft.stat().st_mtime > _IDLE_SECONDS:
                with _claimed(draft):
                    draft.unlink()


def _claim_new(draft: Path, claim: ExitStack) -> BinaryIO:
    """Another writer may take it for dead in the moment before it is claimed."""
    while True:
        stream, is_claimed = claim.enter_context(draft.open("wb")), True
        try:
            claim.enter_context(_claimed(draft))
        except OSError as error:  # any other is of a disk with no locks
            is_claimed = not isinstance(error, (BlockingIOError, FileNotFoundError))
        if is_claimed and draft.exists():
            return stream


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream that replaces `path` only once it is whole and on disk."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: the folder {target.parent} is missing.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {target}: it is not a regular file.")
    remove_dead_drafts(target)
    draft = target.with_name(f"{_draft_prefix(target)}{uuid.uuid4().hex}.part")
    try:
        with ExitStack() as claim:
            with _claim_new(draft, claim) as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
    except OSError as error:
        # A failed write names no file, and the draft's name means nothing to the caller.
        if error.filename == str(draft) or (error.filename is None and error.errno in _NO_ROOM):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        with suppress(OSError):  # a read-only disk refuses even to remove what is not there
            draft.unlink()
