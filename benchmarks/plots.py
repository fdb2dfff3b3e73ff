"""The pictures on the benchmark pages."""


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
    axes.set_xlabel("Times faster (black tick: the target; orange: speed or quality missed it)")
    figure.savefig(folder / "speedups.png", dpi=100)
