"""Outputs that are written whole or not at all, and never over an input."""

import errno
import os
import re
import secrets
import signal
import stat
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import BinaryIO

PathLike = str | os.PathLike[str]

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_unfinished: set[str] = set()


def descriptor(path: PathLike) -> int | None:
    """The open file that a path such as /dev/stdout stands for."""
    name = os.path.abspath(path)
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", name)
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)


def is_stream(path: PathLike) -> bool:
    """Whether the path is a pipe, a device or an open descriptor, which cannot be replaced."""
    special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return special or descriptor(path) is not None


def _check_writable(path: PathLike) -> None:
    name = os.fspath(path)
    if is_stream(name):
        return
    real = os.path.realpath(name)
    folder = os.path.dirname(real)
    if not os.path.basename(name) or os.path.isdir(real):
        raise IsADirectoryError(errno.EISDIR, "This is a folder. Give a file's name", name)
    if not os.path.isdir(folder):
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist. Make it first", name)
    with suppress(FileNotFoundError):  # anything else, such as too long a name, is raised
        if not (os.stat(name).st_mode & 0o222 and os.access(real, os.W_OK)):
            raise PermissionError(errno.EACCES, "The file is read-only. Choose another name", name)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, "Its folder is read-only. Choose another", name)


def _same_file(first: PathLike, second: PathLike) -> bool:
    if os.path.exists(first) or os.path.exists(second):
        return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)
    # Until one exists, there is no asking whether the file system tells their spellings apart.
    names = {unicodedata.normalize("NFC", os.path.realpath(p)).casefold() for p in (first, second)}
    return len(names) == 1


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike] = ()) -> None:
    """Refuses, before any work, an output that cannot be written or that would destroy a file."""
    taken = [(path, "the input") for path in inputs if os.path.isfile(path)]
    for path in outputs:
        for other, role in taken:
            if _same_file(path, other) and os.fspath(path) != os.devnull:
                raise ValueError(
                    f"The output {os.fspath(path)} would overwrite {role} {os.fspath(other)}. "
                    "Choose another name."
                )
        _check_writable(path)
        taken.append((path, "the other output"))


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
    _unfinished.discard(path)


def _clean_up_and_end(number: int, frame: FrameType | None) -> None:
    for path in list(_unfinished):
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def _removed_at_exit(path: str) -> Iterator[None]:
    """Removes the file afterwards, even if a signal ends the process without unwinding it."""
    main = threading.current_thread() is threading.main_thread()
    ours = [n for n in _ENDING_SIGNALS if main and signal.getsignal(n) == signal.SIG_DFL]
    try:
        _unfinished.add(path)
        for number in ours:
            signal.signal(number, _clean_up_and_end)
        yield
    finally:
        _remove(path)
        for number in ours:
            signal.signal(number, signal.SIG_DFL)


def _inherit_permissions(temporary: str, real: str) -> None:
    if os.path.exists(real):
        old = os.stat(real)
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError, AttributeError):
                os.chown(temporary, *owner)
        with suppress(PermissionError):  # some file systems have no permissions to set
            os.chmod(temporary, stat.S_IMODE(old.st_mode))


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of ``path`` only if the block ends without an error.

    A symbolic link is followed, and an old file's permissions are kept. A pipe or a device is
    written as it goes, and may not be seekable. The block must leave the file open.
    """
    _check_writable(path)
    real = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(real), f".pufast-{secrets.token_hex(8)}.tmp")
    try:
        if is_stream(path):
            number = descriptor(path)
            with open(path if number is None else os.dup(number), "wb") as stream:
                yield stream
            return
        with _removed_at_exit(temporary):
            with open(temporary, "xb") as file:
                _inherit_permissions(temporary, real)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, real)
    except OSError as error:
        if error.errno and error.filename in (None, temporary):
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        raise
