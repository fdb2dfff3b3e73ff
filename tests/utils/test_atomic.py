import errno
import os
import signal
import subprocess
import sys

import pytest

from pufast._utils import atomic as _atomic
from pufast._utils.atomic import atomic_write, check_outputs


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.csv"
    path.write_bytes(b"old")
    return path


def write(path, error=None):
    with atomic_write(path) as file:
        file.write(b"new")
        if error:
            raise error


def in_child(code, path, **options):
    """Runs the module's file alone, which spares the child the import of the package."""
    start = f"import runpy; write = runpy.run_path({_atomic.__file__!r})['atomic_write']\n"
    body = f"with write({str(path)!r}) as file: import os, signal, resource; {code}"
    return subprocess.run([sys.executable, "-c", start + body], timeout=60, **options)


def test_a_link_is_followed_and_permissions_are_kept(old):
    old.chmod(0o640)
    link = old.with_name("link.csv")
    link.symlink_to(old)
    write(link)
    assert link.is_symlink()
    assert (old.read_bytes(), old.stat().st_mode & 0o777) == (b"new", 0o640)
    assert len(os.listdir(old.parent)) == 2
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_new_file_follows_the_umask(old):
    write(old.with_name("new"))
    assert old.with_name("new").stat().st_mode == old.stat().st_mode


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failure_leaves_the_old_file_and_no_other(old, error):
    with pytest.raises(type(error)):
        write(old, error)
    assert (old.read_bytes(), os.listdir(old.parent)) == (b"old", [old.name])


def test_a_disk_that_fills_up_leaves_the_old_file(old):
    code = "resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)); file.write(bytes(100))"
    assert old.name in in_child(code, old, capture_output=True, text=True).stderr.splitlines()[-1]
    assert (old.read_bytes(), os.listdir(old.parent)) == (b"old", [old.name])


def test_sigterm_leaves_the_old_file_and_still_ends_the_process(old):
    child = in_child("file.write(b'new'); signal.raise_signal(signal.SIGTERM)", old)
    assert child.returncode == -signal.SIGTERM
    assert (old.read_bytes(), os.listdir(old.parent)) == (b"old", [old.name])


def test_standard_output_is_appended_to_and_not_replaced(old):
    with old.open("ab") as file:
        in_child("file.write(b'new')", "/dev/stdout", stdout=file, check=True)
    assert old.read_bytes() == b"oldnew"


def test_a_named_pipe_stays_one(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe)
    assert (os.read(reader, 9), pipe.is_fifo()) == (b"new", True)
    os.close(reader)


def test_an_input_is_recognised_by_any_path(old):
    old.with_name("soft").symlink_to(old)
    os.link(old, old.with_name("hard"))
    for name in ("soft", "hard", f"../{old.parent.name}/{old.name}"):
        with pytest.raises(ValueError, match="would overwrite the input"):
            check_outputs([old.parent / name], [old])
    with pytest.raises(ValueError, match="would overwrite the other output"):
        check_outputs([old.parent / "a", old.parent / "A"])
    check_outputs([old.parent / "a", old.parent / "b"], [old])


def test_a_bad_path_is_refused_at_once(old):
    old.chmod(0o444)
    cases = {old: "read-only", old.parent: "a folder", old.parent / "no" / "x": "does not exist"}
    for path, message in {**cases, old.parent / ("x" * 300): "too long"}.items():
        with pytest.raises(OSError, match=message):
            check_outputs([path])
