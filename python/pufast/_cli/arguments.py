"""The commands, their flags and their help."""

import argparse
import codecs
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from pufast import __version__, _methods
from pufast._cli.tables.messages import UsageError, quoted, suggestion

METHODS = {each.name: each.class_name for each in _methods.METHODS if each.on_command_line}
_ABOUT = """Find the hidden positives in a table in which only some positives are marked.
Tables are CSV, TSV, Parquet, Feather, xlsx or JSON lines files."""
_EXAMPLES = {
    "rank": """
  pufast rank data.csv --label fraud --out ranked.csv
  pufast rank data.xlsx --label status --positive confirmed --id case --out ranked.xlsx
  pufast rank data.csv --label fraud --id case --checked ranked.csv --out round2.csv
  pufast rank genes.csv --known ids.txt --id gene --out ranked.csv
  pufast rank known.csv --unlabeled others.csv --out ranked.csv --report report.html
  pufast rank genes.csv --labels repair transport growth --id gene --top 100 --out ranked.csv
  pufast rank records.csv --by species --unlabeled sites.csv --background labeled --out r.csv""",
    "audit": """
  pufast audit data.csv --label fraud --id case --size 300 --out audit.csv
  pufast audit data.csv --label fraud --id case --checked ranked.csv --margin 20% --out a.csv""",
    "fit": """
  pufast fit data.csv --label fraud --out model.pufast --report report.html
  pufast fit data.csv --label fraud --prior 0.04 --model ensemble --out model.pufast
  pufast fit records.csv --by species --unlabeled sites.csv --out model.pufast""",
    "predict": """
  pufast predict model.pufast new.csv --out scored.csv
  pufast predict model.pufast new.parquet | head""",
    "prior": """
  pufast prior data.csv --label fraud
  pufast prior known.csv --unlabeled others.csv --json""",
    "compare": """
  pufast compare data.csv --label fraud
  pufast compare data.csv --label fraud --prior 0.04 --method auto --method nnpu""",
}
_PURPOSES = {
    "rank": "list the unlabeled rows, likeliest hidden positive first",
    "audit": "draw rows to check, for a count that assumes nothing",
    "fit": "fit a model, and save it or a report",
    "predict": "score new rows with a saved model",
    "prior": "estimate how many positives are hidden",
    "compare": "set the methods side by side",
}
_MANY_LABELS = ("--labels", "--by", "--background")
_ALONE = "Run one label at a time, with --label or with its records in a file of their own"
_ONE_LABEL_ONLY = {
    "--scenario": "Give --background, which settles the scenario",
    "--batch": "Leave it out. To shorten each label's list, give --top",
    **dict.fromkeys(("--report", "--checked", "--target-recall", "--confidence"), _ALONE),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        self.flags: list[str] = []
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=layout, **options)

    def error(self, message: str) -> NoReturn:
        message = message.removeprefix("argument ")
        raise UsageError(f"{message[:1].upper()}{message[1:]}. See {self.prog} --help.")

    def section(self, title: str) -> Callable[..., None]:
        group = self.add_argument_group(title)

        def add(flag: str, metavar: str | None, help: str, **options: Any) -> None:
            self.flags.append(flag)
            options |= {"metavar": metavar} if metavar else {}
            group.add_argument(flag, help=help, **options)

        return add


def _number(text: str) -> float:
    try:
        return float(text.replace(",", ".").replace("%", "e-2"))
    except ValueError:
        return 0.0


def _share(text: str) -> float:
    if not 0 < _number(text) < 1:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is no share such as 0.04 or 4%")
    return _number(text)


def _prior(text: str) -> float | str:
    return text if text == "auto" else _share(text)


def _confidence(text: str) -> float:
    if not 0.5 < _number(text) < 1:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is no share between 50% and 100%")
    return _number(text)


def _rows(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is no number of rows such as 300")
    return int(text)


def _margin(text: str) -> float:
    return _rows(text) if text.isdecimal() else _share(text)


def _seed(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**32):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is no whole number from 0 to 4294967295")
    return int(text)


def _encoding(name: str) -> str:
    try:
        b"text".decode(name, "ignore")  # Python also has codecs that give no text, such as hex
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(
            f"{quoted(name)} is no known encoding. Give a name such as utf-8, cp1250 or shift-jis"
        ) from None
    return codecs.lookup(name).name


def _add_device(add: Callable[..., None]) -> None:
    add("--device", None, "default: cpu", choices=("auto", "cpu", "cuda"), default="auto")


def _add_training(parser: _Parser, command: str) -> None:
    add, several = parser.section("columns"), {"action": "extend", "nargs": "+", "default": []}
    add("--label", "COLUMN", "the column that marks the known positives")
    marks = "the value that marks them, unless it is 1, yes or true; may be repeated"
    add("--positive", "VALUE", marks, action="append", default=[])
    add("--unlabeled", "FILE", "in place of --label: the unlabeled rows, if FILE holds positives")
    add("--known", "FILE", "in place of --label: a list of the known positives' ids; needs --id")
    add("--id", "COLUMN", "names each row; kept as text and not learned from")
    add("--drop", "COLUMN", "columns not to learn from", **several)
    add("--categorical", "COLUMN", "columns whose numbers are codes, not quantities", **several)
    add("--text", "COLUMN", "columns of free text (default: detected for an ensemble)", **several)
    add("--missing", "VALUE", "values that mean missing (default: codes such as -9999)", **several)
    add("--group", "COLUMN", "rows that share it, such as one patient's, stay in one fold")
    add("--keep-totals", None, "keep rows that are the sum of other rows", action="store_true")

    if command in ("rank", "fit"):
        add = parser.section("many labels")
        add("--labels", "COLUMN", "in place of --label: a column for each label", **several)
        add("--by", "COLUMN", "with --unlabeled: the column that names each record's label")
        background = (
            "the rows that a label is set against: all others (default for one file), those with "
            "no label (default for two), or those with another label"
        )
        add("--background", None, background, choices=("all", "unlabeled", "labeled"))
    else:
        parser.set_defaults(labels=[], by=None, background=None)

    add = parser.section("model")
    if command != "prior":
        methods, choice = ", ".join(METHODS), {"choices": list(METHODS), "type": str.lower}
        if command == "compare":
            add(
                "--method",
                "NAME",
                f"{methods}; repeat it (default: all)",
                action="append",
                **choice,
            )
        else:
            add("--method", "NAME", f"{methods} (default: auto)", default="auto", **choice)
        share = "the share of positives in the population, known and hidden (default: estimated)"
        add("--prior", "SHARE", share, type=_prior, default="auto")
    model = "ensemble" if command in ("rank", "audit") else "linear"
    better = "; ensemble ranks better, but has no coefficients" * (command == "fit")
    add("--model", None, f"default: {model}{better}", choices=tuple(_methods.MODELS), default=model)
    drawn = (
        "censoring: the known positives were marked in, or taken out of, the rest (default for "
        "one file); case-control: they were collected apart (default for two)"
    )
    add("--scenario", None, drawn, choices=("censoring", "case-control"))
    _add_device(add)
    add("--seed", "N", "of the folds and other random choices (default: 0)", type=_seed, default=0)


def _add_checks(parser: _Parser, command: str) -> None:
    add = parser.section("checking rows")
    answers = "a ranked list or an audit, with yes or no in pu_checked; repeat it for each file"
    add("--checked", "FILE", answers, action="append", default=[])
    if command == "audit":
        add("--size", "N", "how many rows to draw", type=_rows)
        margin = "in place of --size: how close the count should come, as 20%% or as 50 rows"
        add("--margin", "MARGIN", margin, type=_margin)
        return
    add("--batch", "N", "how many rows you will check next (default: 100)", type=_rows, default=100)
    add("--target-recall", "SHARE", "with an audit: say whether it is reached", type=_share)
    add("--confidence", "SHARE", "of the recall (default: 95%%)", type=_confidence, default=0.95)


def _add_command(parser: _Parser, command: str) -> None:
    if command == "predict":
        parser.add_argument("saved", metavar="MODEL", help="a model saved by pufast fit or rank")
    table = 'the table, or "-" for standard input'
    parser.add_argument("file", metavar="FILE", help=table).required = command == "predict"
    if command == "predict":
        _add_device(parser.section("model"))
    else:
        _add_training(parser, command)
    if command in ("rank", "audit"):
        _add_checks(parser, command)

    add = parser.section("output")
    if command == "fit":
        add("--out", "FILE", "where to save the model")
    elif command in ("rank", "audit", "predict"):
        add("--out", "FILE", "a .csv, .tsv, .parquet or .xlsx file (default: CSV on stdout)")
    if command == "rank":
        add("--top", "N", "write only the first N rows of each list (default: all)", type=_rows)
        add("--save", "FILE", "where to save the model, for pufast predict")
    if command in ("fit", "rank"):
        add("--report", "FILE", "where to write a report, as one HTML page")
    add("--json", None, "print the summary as JSON", action="store_true")

    add = parser.section("if the file is ambiguous")
    add("--sheet", "NAME", "the workbook's sheet")
    add("--header", None, "whether the table has one (default: detected)", choices=("yes", "no"))
    add("--encoding", "NAME", "of a text file, such as cp1250 (default: detected)", type=_encoding)
    add("--decimal", None, "the decimal mark", choices=("point", "comma"), type=_mark)
    add("--date-order", None, "of dates like 01/02/2024", choices=("dmy", "mdy"))


def _mark(text: str) -> str:
    return {".": "point", ",": "comma"}.get(text, text)


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    firsts = "".join("\n" + examples.split("\n")[1] for examples in _EXAMPLES.values())
    epilog = f"examples:{firsts}\n\nFor a command's flags: pufast COMMAND --help"
    top = _Parser(prog="pufast", description=_ABOUT, epilog=epilog)
    top.add_argument("--version", action="version", version=f"pufast {__version__}")
    commands = top.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    parsers = {}
    for name, purpose in _PURPOSES.items():
        labels = "--label COLUMN | --known FILE --id COLUMN | --unlabeled FILE"
        labels += " | --labels COLUMN ..." * (name in ("rank", "fit"))
        needs = "MODEL FILE" if name == "predict" else f"FILE ({labels})"
        parsers[name] = commands.add_parser(
            name,
            prog=f"pufast {name}",
            usage=f"%(prog)s {needs} [flags]",
            help=purpose,
            description=f"{purpose.capitalize()}.",
            epilog=f"examples:{_EXAMPLES[name]}",
        )
        _add_command(parsers[name], name)
    return top, parsers


def _with_negative_values(arguments: Sequence[str]) -> Iterator[str]:
    """argparse takes -3.4e38 for a flag, unless a space comes first."""
    listing = False
    for word in arguments:
        value = listing and re.fullmatch(r"-+|-[\d.].*", word) is not None
        listing = value or word == "--missing" or (listing and not word.startswith("-"))
        yield f" {word}" if value else word


def _check_many_labels(options: argparse.Namespace, words: Sequence[str]) -> None:
    """The words tell a flag that was given from one that has its default."""
    given = {word.split("=")[0] for word in words}
    if not (options.labels or options.by is not None):
        if options.background is not None:
            raise UsageError(
                "--background needs many labels. Give --labels or --by; or, for one, --scenario."
            )
        return
    flag = "--labels" if options.labels else "--by"
    for other, cure in _ONE_LABEL_ONLY.items():
        if other in given:
            raise UsageError(f"{other} works with one label, and so not with {flag}. {cure}.")
    if options.labels and (others := given & {"--label", "--known", "--unlabeled", "--by"}):
        raise UsageError(
            f"--labels reads every label from the columns of one table, so leave out {min(others)}."
            " For a file of records and a second file, give --by and --unlabeled in its place."
        )
    if not options.labels and (others := given & {"--label", "--known", "--positive"}):
        raise UsageError(
            f"With --by, every record is a known positive of the label that it names, so leave "
            f"out {min(others)}. Remove any other rows from the file of records."
        )
    if not options.labels and options.unlabeled is None:
        raise UsageError(
            "--by needs --unlabeled, a second file with the rows to rank. For one table with a "
            "column for each label, give --labels."
        )
    options.background = options.background or ("all" if options.labels else "unlabeled")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace | None:
    """The command's options, or None if help or the version was all that was asked for."""
    top, parsers = _parsers()
    try:
        words = sys.argv[1:] if arguments is None else arguments
        options, unknown = top.parse_known_args([*_with_negative_values(words)])
    except SystemExit:
        return None
    if options.command is None:
        top.error(f"give a command: {', '.join(parsers)}")
    parser = parsers[options.command]
    if flags := [word.split("=")[0] for word in unknown if word.startswith("-")]:
        if flags[0] in _MANY_LABELS:
            saved = "Leave it out: a saved model knows its labels"
            cure = saved if options.command == "predict" else _ALONE
            raise UsageError(f"{flags[0]} is for pufast rank and pufast fit only. {cure}.")
        near = suggestion(flags[0], parser.flags) or f" See {parser.prog} --help."
        raise UsageError(f"{parser.prog} has no flag {flags[0]}.{near}")
    if unknown:
        second = ", and give a second table with --unlabeled, or a list of ids with --known"
        second *= options.command != "predict"
        parser.error(f"{quoted(unknown[0])} was not expected. Quote a name with spaces{second}")
    if options.file is None:  # a list of columns takes in the file that follows it
        lists = [options.drop, options.categorical, options.text, options.missing, options.labels]
        lists = [each for each in lists if each and os.path.exists(each[-1])]
        options.file = lists[0].pop() if lists else parser.error("give the table's file")
    if options.command != "predict":
        _check_many_labels(options, words)
    options.decimal = {"point": ".", "comma": ","}.get(options.decimal)
    return options
