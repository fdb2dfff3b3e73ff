"""Run the benchmarks and write the manual's pages of figures, with their plots.

Figures are kept in benchmarks/results/, so a run of some cases leaves the others as they were.
"""

import argparse
import dataclasses
import importlib
import json
import sys
import textwrap
import traceback

import harness
from harness import ROOT, Plot, Points, Row, Table, Target

PACKAGES = ("numpy", "scipy", "scikit-learn", "torch", "glum", "pulearn", "pu-toolbox")
PACKAGES += ("cvxopt", "skada", "densratio", "pykeops", "lightgbm")

SPEED = """\
# Benchmarks

`./run bench` measures everything here and writes this page. `./run bench WORD` reruns only the
cases whose names contain the word, and `./run bench --list` names them. Cases on real data read it
from the folder in `PUFAST_DATA`, by default `../shared/data`. CPU against GPU has
[its own command](gpu.md#check-your-own-gpu).

Unless a case says otherwise, a time is the best of several runs after a warm-up; work that takes
seconds runs once or twice. pufast runs with its default threads. Each peer runs at its best thread
count and solver, on input that was scaled for it outside its time. Memory is the peak that a call
adds to the resident size of a separate process. A target counts as met only if the answer is also
as good as its case asks.

This page takes about half an hour on two cores, and [Trust](benchmarks-trust.md) and
[Published results](benchmarks-published.md) over an hour more. On the shared virtual machine named
below, two timings of the same work differ by up to a third, so a ratio that close to its target can
fall on either side of it."""

RANKING = """\
# Ranking benchmarks

How well and how fast [`pufast.rank`](ranking.md) finds the hidden positives of real tables. Each
table is fully labeled. We hide most of the positives' labels, and see how high those rows come in
the list. Average precision is 100 if they all come first.

The commands and the data are those of [Benchmarks](benchmarks.md). This page takes about an hour
the first time, most of it for the peers, whose answers are then kept in `build/benchmark-cache`."""

TRUST = """\
# Benchmarks with an unknown labeling

How far the answers can be trusted when nobody knows how the labels were chosen. The commands and
the data are those of [Benchmarks](benchmarks.md)."""

PUBLISHED = """\
# Published results

The papers' experiments, repeated. `./run bench WORD` runs the case of that name; the data is as in
[Benchmarks](benchmarks.md)."""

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
        ("ranking", "ranking_speed", "counting", "text", "ranking_accuracy"),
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


def draw(plot, folder):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.8 * len(plot.panels), 3.9), layout="constrained")
    panels = figure.subplots(1, len(plot.panels), squeeze=False)[0]
    for axes, (ylabel, curves) in zip(panels, plot.panels.items(), strict=True):
        for name, (xs, ys) in curves.items():
            axes.loglog(xs, ys, marker="o", markersize=4, label=name)
        axes.set(xlabel=plot.xlabel, ylabel=ylabel)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.suptitle(plot.title)
    figure.savefig(folder / f"{plot.name}.png", dpi=100)


def draw_points(plot, folder):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.2, 3.8), layout="constrained")
    axes = figure.subplots()
    for place, (name, point) in enumerate(plot.points.items()):
        colour, weight = ("tab:gray", "normal") if place else ("tab:blue", "bold")
        axes.scatter(*point, s=70, color=colour)
        axes.annotate(name, point, (0, 9), textcoords="offset points", ha="center", weight=weight)
    axes.set(xscale="log", xlabel=plot.xlabel, ylabel=plot.ylabel, title=plot.title)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("{x:g}")
    axes.margins(0.18)
    axes.grid(alpha=0.3, which="both")
    figure.savefig(folder / f"{plot.name}.png", dpi=100)


def draw_speedups(rows, folder):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.6, 1.2 + 0.28 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places, ratios = range(len(rows)), [row.ratio for row in rows]
    colours = ["tab:blue" if row.met else "tab:orange" for row in rows]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.plot([row.target.factor for row in rows], places, "k|", markersize=14)
    axes.set_yticks(places, [row.work.replace("`", "") for row in rows], fontsize="small")
    axes.set(xscale="log", ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Speed over the peer (tick: the target; orange: missed in speed or quality)")
    figure.savefig(folder / "speedups.png", dpi=100)


def stored(store, module):
    path = store / f"{module}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def write_page(path, introduction, suites, store):
    """Write a page and its plots for those cases of ``suites`` that have results."""
    images = path.parent / "img"
    images.mkdir(parents=True, exist_ok=True)
    sections, rows, machines = [], [], {}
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
            method = f"- `{name}`: " + " ".join(suite.method(name).split())
            methods.append(
                textwrap.fill(method, 100, subsequent_indent="  ", break_on_hyphens=False)
            )
        sections += [f"## {suite.title}", harness.markdown(items)]
        for plot in (item for item in items if isinstance(item, Plot | Points)):
            (draw if isinstance(plot, Plot) else draw_points)(plot, images)
            sections.append(f"![{plot.title}](img/{plot.name}.png)")
        sections.append("\n".join(methods))
        rows += [item for item in items if isinstance(item, Row) and item.met is not None]

    summary = [
        f"Measured on: {machine}" + (f" ({', '.join(names)})." if len(machines) > 1 else ".")
        for machine, names in machines.items()
    ]
    if rows:
        met = sum(row.met for row in rows)
        summary.append(f"Targets of time and memory met: {met} of {len(rows)}.")
    speedups = [row for row in rows if row.target.kind == "faster" and row.unit == "s"]
    if speedups and path.name == "benchmarks.md":
        draw_speedups(speedups, images)
        summary.append("![Speed over the fastest peer](img/speedups.png)")
    page = "\n\n".join(filter(None, [introduction, *summary, *sections]))
    path.write_text(page + "\n", encoding="utf-8")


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
