"""Run the benchmarks and write the manual's pages of figures, with their plots.

Figures are kept in benchmarks/results/, so a run of some cases leaves the others as they were.
"""

import argparse
import dataclasses
import importlib
import json
import sys
import traceback

import harness
from glossary import terms_used
from harness import ROOT
from layout import markdown, paragraph
from plots import draw, draw_points, draw_speedups
from records import Plot, Points, Row, Table, Target
from summary import Section, summary

PACKAGES = ("numpy", "scipy", "scikit-learn", "torch", "glum", "pulearn", "pu-toolbox")
PACKAGES += ("cvxopt", "skada", "densratio", "pykeops", "lightgbm")

# An introduction's text from this heading on goes to the foot of its page.
METHOD = "## How it was measured"

SPEED = f"""\
# Benchmarks

This page compares pufast's time, memory and accuracy with those of other libraries, and shows how
its costs grow with the data. Other pages cover [ranking](benchmarks-ranking.md),
[unknown labeling](benchmarks-trust.md), [published results](benchmarks-published.md) and
[the GPU](gpu.md#check-your-own-gpu).

{METHOD}

Unless a case says otherwise, a time is the best of several runs after a warm-up. Work that takes
seconds runs once or twice. pufast runs with its default threads. Each other library runs with its
best thread count and solver, and the time to scale its input is not counted. Memory is the peak
that a call adds to the resident size of a separate process.

A target counts as met only if the answer is also as good as its case asks. On the shared virtual
machines named below, two timings of the same work differ by up to a third. A result that close to
its target can fall on either side of it.

`./run bench` measures everything and writes these pages. `./run bench WORD` reruns only the cases
whose names contain the word, and `./run bench --list` names them. Cases on real data read it from
the folder in `PUFAST_DATA`, by default `../shared/data`. On two cores this page takes about half an
hour. The pages on unknown labeling and published results take over an hour more."""

RANKING = f"""\
# Ranking benchmarks

This page shows how well and how fast [`pufast.rank`](ranking.md) finds hidden positives, compared
with logistic regression, LightGBM, bagging, pulearn and pu-toolbox. We take fully labeled real
tables, hide most of the positives' labels, and see how high those rows come in the list. The score
is average precision, which is 100 if they all come first.

{METHOD}

The commands and the data are those of [Benchmarks](benchmarks.md#how-it-was-measured). This page
takes about an hour the first time. Most of that goes to the other libraries, whose answers are then
kept in `build/benchmark-cache`."""

TRUST = f"""\
# Benchmarks with an unknown labeling

This page shows how far pufast's answers can be trusted when nobody knows how the labeled positives
were chosen. Most cases label the same data in several ways. They compare the answers with the
truth, and with those of pulearn and pu-toolbox.

{METHOD}

The commands and the data are those of [Benchmarks](benchmarks.md#how-it-was-measured)."""

PUBLISHED = f"""\
# Published results

This page repeats experiments from the papers that pufast implements, and compares its accuracy with
the published figures. Several experiments cannot be repeated exactly. The notes under each
section's tables say what differs.

{METHOD}

`./run bench WORD` runs the case of that name. The data is that of
[Benchmarks](benchmarks.md#how-it-was-measured)."""

# Each page's introduction, and the modules that are its sections.
PAGES = {
    "benchmarks.md": (
        SPEED,
        (
            "fits",
            "methods",
            "kernels",
            "density_ratio",
            "scale",
            "threads",
            "accuracy",
            "files",
            "cluster",
        ),
    ),
    "benchmarks-ranking.md": (
        RANKING,
        ("ranking", "ranking_speed", "counting", "text", "many", "ranking_accuracy"),
    ),
    "benchmarks-trust.md": (
        TRUST,
        ("adaptive", "boosted", "species", "priors", "labeling", "promises"),
    ),
    "benchmarks-published.md": (PUBLISHED, ("survey", "images", "queries", "literature")),
}
MODULES = tuple(module for _, modules in PAGES.values() for module in modules)


def encode(item):
    return {"type": type(item).__name__, **dataclasses.asdict(item)}


def decode(fields):
    fields = dict(fields)
    kind = {"Row": Row, "Table": Table, "Plot": Plot, "Points": Points}[fields.pop("type")]
    if fields.get("target"):
        fields["target"] = Target(**fields["target"])
    return kind(**fields)


def stored(store, module):
    path = store / f"{module}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def write_page(path, introduction, suites, store):
    """Write a page and its plots for those cases of ``suites`` that have results."""
    images = path.parent / "img"
    images.mkdir(parents=True, exist_ok=True)
    sections, body, machines = [], [], {}
    for module, suite in suites.items():
        results = stored(store, module)
        names = [name for name in suite.cases if name in results]
        if not names:
            continue
        items, methods = [], []
        for name in names:
            result = results[name]
            items += map(decode, result["items"])
            machines.setdefault(result["machine"], []).append(f"`{name}`")
            if suite.method(name):
                methods.append(paragraph(f"- `{name}`: {suite.method(name)}"))
        sections.append(Section(module, suite.title, items))
        body += [f"## {suite.title}", markdown(items)]
        for plot in (item for item in items if isinstance(item, Plot | Points)):
            (draw if isinstance(plot, Plot) else draw_points)(plot, images)
            body.append(f"![{plot.title}](img/{plot.name}.png)")
        if methods:
            body += ["How each case was run:", "\n".join(methods)]

    opening, _, method = (part.strip() for part in introduction.partition(METHOD))
    top = [opening, summary(sections)]
    timed = [row for section in sections for row in section.rows if row.unit == "s"]
    speedups = [row for row in timed if row.met is not None and row.target.kind == "faster"]
    if speedups and path.name == "benchmarks.md":
        draw_speedups(speedups, images)
        top.append("![Speed compared with the fastest alternative](img/speedups.png)")
    measured = [
        f"Measured on: {machine}" + (f" ({', '.join(names)})." if len(machines) > 1 else ".")
        for machine, names in machines.items()
    ]
    parts = [*top, terms_used("\n".join(top + body)), *body, METHOD, method, *measured]
    path.write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")


def run_case(module, name):
    return importlib.import_module(module).suite.run_case(name)


def update(suites, chosen, store):
    """Run the chosen cases, each in a new process. Returns the names of those that failed."""
    failed = []
    for case in chosen:
        module, name = case.split(".")
        try:
            items = harness.in_child(run_case, module, name)
        except Exception as error:
            traceback.print_exc()
            failed.append(case)
            items = [Row(f"`{case}`", None, quality=f"failed with {type(error).__name__}")]
        machine, results = harness.describe_machine(PACKAGES), stored(store, module)
        results[name] = {"machine": machine, "items": [encode(item) for item in items]}
        kept = {name: results[name] for name in suites[module].cases if name in results}
        text = json.dumps(kept, indent=1, ensure_ascii=False, default=lambda array: array.tolist())
        (store / f"{module}.json").write_text(text + "\n", encoding="utf-8")
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names contain one")
    parser.add_argument("--list", action="store_true", help="name the cases and stop")
    parser.add_argument("--page", action="store_true", help="write the pages from stored figures")
    options = parser.parse_args()
    suites = {module: importlib.import_module(module).suite for module in MODULES}
    cases = [f"{module}.{name}" for module, suite in suites.items() for name in suite.cases]
    for word in options.words:
        if not any(word in case for case in cases):
            parser.error(f"no case has {word!r} in its name. --list names them all.")
    chosen = [case for case in cases if any(word in case for word in options.words or [""])]
    if options.list:
        print("\n".join(chosen))
        return
    store = ROOT / "benchmarks" / "results"
    failed = update(suites, [] if options.page else chosen, store)
    for name, (introduction, modules) in PAGES.items():
        if any(case.split(".")[0] in modules for case in chosen):
            path = ROOT / "docs" / name
            write_page(path, introduction, {m: suites[m] for m in modules}, store)
            print(f"Wrote {path}")
    if failed:
        sys.exit("These cases failed: " + ", ".join(failed))


if __name__ == "__main__":
    main()
