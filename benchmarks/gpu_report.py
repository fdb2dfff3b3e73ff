"""Turn a folder of `./run gpu`'s results into docs/benchmarks-gpu.md and its plots.

The figures are also kept in benchmarks/results/gpu, so that a run of some steps leaves the others.
"""

import argparse
import json
import shutil
import sys
from collections import defaultdict
from pathlib import Path

from figures import format_figure, markdown_table, verdict

ROOT = Path(__file__).resolve().parents[1]
STORE = ROOT / "benchmarks" / "results" / "gpu"
PARTS = ("passes", "methods", "other-fits")
TRANSFER = "GPU with transfer"

PAGE = """\
# GPU benchmarks

{gpu} against the same machine's processor: {host}.

`./run gpu` measures everything here, and `./run gpu-report` writes this page.
[GPU](gpu.md#check-your-own-gpu) describes both.

## Summary

{goals}

## From what size the GPU wins

Each method is fitted with the prior given. A size is the least one measured from which the GPU is
faster at every larger size too. The sizes are {sizes} rows.

{wins}

![The time of each method's fit against the number of rows](img/gpu-methods.png)

## Whole fits

"With upload" starts from NumPy arrays, as `device="cuda"` does. "Difference" is the largest gap
between the two devices' scores or weights at any size, as a share of the largest of them.

{fits}

## Single passes

CuPy and PyTorch compute the same formula with their own array operations, on the same GPU. The
memory bus is the table's bytes over the time, as a share of the card's peak, {peak:,.0f} GB/s.

{passes}

![The time of risk and gradient against the number of rows](img/gpu-gradient.png)

Risk and gradient on other tables with about as many entries:

{shapes}

## Method

- The tables are generated: 108 float32 columns of normal values, in C order. The sparse ones store
  14 entries a row. About a tenth of the rows are labeled, and those are a density ratio's target.
- Each time is the best of several runs, and includes the calls from Python and the wait for the
  GPU. Work that takes the CPU over a second runs there once, without a warm-up. The GPU always has
  one, since CuPy compiles its kernels on first use.
- The 16 problems are risks and gradients, each with its own coefficients and labels. "At once" asks
  for them in one batch, and "in turn" makes a pass for each.
- Exact KMM takes 100 steps. The GPU stores its kernel matrix, and the CPU does so only up to 2 GB.
- Minibatch nnPU takes 3 epochs in batches of 512. The RBF kernels have 256 centres.
"""


def read(folder):
    """The machine, and for each part its records by work, in rising order of rows."""
    machines, parts = [], {}
    for path in (path for part in PARTS if (path := folder / f"{part}.jsonl").exists()):
        machine, *records = map(json.loads, path.read_text("utf-8").splitlines())
        if "gpu" not in machine:
            sys.exit(f"{path} was not measured on a GPU. Run `./run gpu` on a machine with one.")
        machines.append(machine)
        parts[path.stem] = defaultdict(list)
        for record in records:
            parts[path.stem][record["work"]].append(record)
    if not machines:
        sys.exit(f"{folder} holds no results. Give the folder that `./run gpu` wrote.")
    if any(machine["gpu"] != machines[0]["gpu"] for machine in machines):
        sys.exit(f"The results in {folder} are from different GPUs. Run every step on one.")
    for works in parts.values():
        for name in works.keys() - {"shapes"}:
            works[name].sort(key=lambda record: record["rows"])
    return machines[0], parts


def against(ours, theirs):
    if ours is None or theirs is None:
        return ""
    ratio = max(ours, theirs) / min(ours, theirs)
    shown = f"{ratio:,.0f}" if ratio >= 9.95 else f"{ratio:.1f}"
    return f"{shown}× {'faster' if ours <= theirs else 'slower'}"


def wins_from(records, run):
    winning = "never"
    for record in reversed(records):
        if record["seconds"][run] >= record["seconds"]["CPU"]:
            break
        winning = f"{record['rows']:,} rows"
    return winning


def bus_share(record, peak):
    return record["bytes"] / record["seconds"]["GPU"] / peak


def goals(parts, peak):
    gradient, exact = parts["passes"]["risk and gradient"][-1], parts["other-fits"]["exact KMM"][-1]
    name, times = f"Risk and gradient on {gradient['rows']:,} rows", gradient["seconds"]
    share = bus_share(gradient, peak)
    lines = [[name, f"{share:.0%} of the memory's peak", "80%", verdict(share >= 0.8)]]
    for peer in (peer for peer in ("CuPy", "PyTorch") if peer in times):
        found = against(times["GPU"], times[peer])
        lines.append([f"The same, against {peer}", found, "faster", verdict("faster" in found)])
    gpu, cpu = exact["seconds"]["GPU"], exact["seconds"]["CPU"]
    name = f"Exact KMM on {exact['rows']:,} rows, against the CPU"
    lines.append([name, against(gpu, cpu), "20× faster", verdict(cpu >= 20 * gpu)])
    return markdown_table(["Work", "Measured", "Goal", "Met"], lines)


def wins(works):
    header = ["Method", "With the table on the GPU", "With the table in host memory"]
    lines = [[name, *(wins_from(works[name], run) for run in ("GPU", TRANSFER))] for name in works]
    return markdown_table(header, lines)


def difference(records):
    return f"{max(record['difference']['GPU'] for record in records):.0e}"


def fits(works):
    header = ["Fit", "Rows", "CPU", "GPU", "Against the CPU", "With upload", "Against the CPU"]
    lines = []
    for name, records in works.items():
        times, line = records[-1]["seconds"], [name, f"{records[-1]['rows']:,}"]
        line.append(format_figure(times["CPU"]))
        for run in ("GPU", TRANSFER):
            line += [format_figure(times[run]), against(times[run], times["CPU"])]
        lines.append([*line, difference(records)])
    return markdown_table([*header, "Difference"], lines)


def passes(works, peak):
    peers, lines = ("CPU", "CuPy", "PyTorch"), []
    for name, records in works.items():
        times, share = records[-1]["seconds"], bus_share(records[-1], peak)
        line = [name, f"{records[-1]['rows']:,}", format_figure(times["GPU"])]
        line.append(f"{share:.0%}" if share else "")
        line += [against(times["GPU"], times.get(peer)) for peer in peers]
        lines.append([*line, difference(records)])
    header = ["Pass", "Rows", "GPU", "Memory bus", "Against the CPU", "Against CuPy"]
    return markdown_table([*header, "Against PyTorch", "Difference"], lines)


def shapes(records, peak):
    lines = [
        [
            f"{record['rows']:,}",
            *map(str, record["shape"]),
            format_figure(record["seconds"]["GPU"]),
            f"{bus_share(record, peak):.0%}",
        ]
        for record in records
    ]
    return markdown_table(["Rows", "Columns", "Type", "Order", "GPU", "Memory bus"], lines)


def draw(works, path):
    from matplotlib.figure import Figure

    across = min(3, len(works))
    down = -(-len(works) // across)
    figure = Figure(figsize=(2.4 + 2.6 * across, 1 + 2.5 * down), layout="constrained")
    panels = figure.subplots(down, across, squeeze=False, sharex=True, sharey=True).ravel()
    for axes, (name, records) in zip(panels, works.items(), strict=False):
        for run in sorted(records[-1]["seconds"], key=lambda run: (run[0] != "G", run)):
            curve = [(record["rows"], record["seconds"][run]) for record in records]
            label = run.replace("transfer", "upload")
            axes.loglog(*zip(*curve, strict=True), marker="o", markersize=4, label=label)
        axes.set(title=name, xlabel="Rows", ylabel="Seconds")
        axes.grid(alpha=0.3)
        axes.label_outer()
    panels[0].legend(fontsize="small")
    figure.savefig(path, dpi=100)


def page(machine, parts):
    peak, single = machine["peak"], dict(parts["passes"])
    other_shapes, every_fit = single.pop("shapes"), parts["methods"] | parts["other-fits"]
    *sizes, last = (f"{record['rows']:,}" for record in single["risk and gradient"])
    return PAGE.format(
        gpu=machine["gpu"],
        host=machine["host"],
        peak=peak / 1e9,
        sizes=f"{', '.join(sizes)} and {last}" if sizes else last,
        goals=goals(parts, peak),
        wins=wins(every_fit),
        fits=fits(every_fit),
        passes=passes(single, peak),
        shapes=shapes(other_shapes, peak),
    )


def main():
    parser = argparse.ArgumentParser(prog="./run gpu-report", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "build" / "gpu" / "results")
    folder = parser.parse_args().folder.resolve()
    machine, found = read(folder)
    if "Emulation" in machine["gpu"]:  # a rehearsal must never reach the manual
        store = docs = folder
    else:
        store, docs = STORE, ROOT / "docs"
    if store != folder:
        store.mkdir(exist_ok=True)
        for part in found:
            shutil.copyfile(folder / f"{part}.jsonl", store / f"{part}.jsonl")
    machine, parts = read(store)
    if missing := [part for part in PARTS if part not in parts]:
        sys.exit(f"The page needs more steps: run `./run gpu {' '.join(missing)}`.")
    (docs / "img").mkdir(exist_ok=True)
    draw(parts["methods"], docs / "img" / "gpu-methods.png")
    gradient = {"Risk and gradient": parts["passes"]["risk and gradient"]}
    draw(gradient, docs / "img" / "gpu-gradient.png")
    (docs / "benchmarks-gpu.md").write_text(page(machine, parts), encoding="utf-8")
    print(f"Wrote {docs / 'benchmarks-gpu.md'}")


if __name__ == "__main__":
    main()
