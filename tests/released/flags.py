"""The commands and flags of the pufast that is imported, as JSON."""

import argparse
from unittest import mock

from pufast._cli import main


class _Found(BaseException):
    pass


def _parser():
    """Taken from the entry point as it starts to parse, wherever it was built."""

    def intercept(parser, *arguments, **keywords):
        raise _Found(parser)

    with mock.patch.object(argparse.ArgumentParser, "parse_known_args", intercept):
        try:
            main(["--help"])
        except _Found as found:
            return found.args[0]
    raise AssertionError("The command line did not use argparse.")


def _argument(action):
    kind = next(cls for cls in type(action).__mro__ if cls.__module__ == "argparse")
    return {
        "action": kind.__name__.strip("_"),
        "nargs": action.nargs,
        "default": action.default,
        "required": action.required,
        "choices": action.choices and list(action.choices),
    }


def _command(parser):
    actions = parser._actions
    return {
        "positionals": [
            _argument(a) | {"name": a.metavar} for a in actions if not a.option_strings
        ],
        "flags": {flag: _argument(action) for action in actions for flag in action.option_strings},
    }


def commands():
    top = _parser()
    below = next(a.choices for a in top._actions if isinstance(a, argparse._SubParsersAction))
    return {"pufast": _command(top)} | {f"pufast {n}": _command(each) for n, each in below.items()}
