"""The command line."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from pufast._cli.arguments import parse
from pufast._cli.console import Console
from pufast._cli.wording import describe_error
from pufast._utils.warn import AssumedRandomnessWarning

_MISTAKE, _INTERRUPTED, _CLOSED_PIPE, _TERMINATED = 2, 130, 141, 143


class _Terminated(KeyboardInterrupt):
    pass


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """So that temporary files are removed, as after Ctrl-C."""

    def terminate(number: int, frame: object) -> None:
        raise _Terminated

    main = threading.current_thread() is threading.main_thread()
    ours = main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    try:
        if ours:
            signal.signal(signal.SIGTERM, terminate)
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    console = Console()
    try:
        with _unwinding_on_sigterm(), warnings.catch_warnings():
            warnings.simplefilter("always")
            for category in (DeprecationWarning, FutureWarning, ImportWarning, ResourceWarning):
                warnings.simplefilter("ignore", category)  # these are for programmers
            warnings.simplefilter("ignore", AssumedRandomnessWarning)  # the summary says it
            warnings.showwarning = console.collect
            options = parse(arguments)
            if options is not None:
                result = import_module(f"pufast._cli.{options.command}").run(options, console)
                console.show(result, as_json=options.json)
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        console.progress("")
        return _TERMINATED if isinstance(interrupt, _Terminated) else _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _CLOSED_PIPE
    except Exception as error:
        if (message := describe_error(error)) is None:
            raise
        console.say(f"error: {message}")
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return _MISTAKE
    return 0


def _discard_output() -> None:
    """Or Python would try to write it again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
