"""Each section's main result in a sentence or two, with figures read from its stored results."""

import sys

from layout import cost, cost_in_words
from records import Row, Table


def headline(module, items):
    """The sentence for a suite. One with no entry in `HEADLINES` gets the range of its times."""
    if module in HEADLINES:
        try:
            return HEADLINES[module](items)
        except (LookupError, ValueError):  # a case failed, or its table has changed
            print(f"headlines.py did not find the figures of {module}.", file=sys.stderr)
    return speed(items)


def rows(items, unit="s", growth=False):
    compared = (item for item in items if isinstance(item, Row) and item.ratio is not None)
    return [row for row in compared if (row.unit, row.growth) == (unit, growth)]


def column(items, name, caption=""):
    """The first column so named, as a dict by each line's first cell."""
    for table in items:
        if isinstance(table, Table) and name in table.header and caption in table.caption:
            return {line[0]: line[table.header.index(name)] for line in table.lines}
    raise KeyError(name)


def number(cell):
    return float(cell.split()[0].rstrip("%"))


def span(cells):
    """The lowest and highest figures among ``cells``, without their errors."""
    figures = [cell.split()[0] for cell in cells if cell]
    low, high = min(figures, key=number), max(figures, key=number)
    return low if low == high else f"{low} to {high}"


def ratios(some):
    costs = [cost(row) for row in some]
    worst, best = (cost_in_words(end(costs), some[0].unit, some[0].growth) for end in (max, min))
    if worst == best:
        return worst
    first, last = (best, worst) if min(costs) > 1 else (worst, best)
    figure, words = first.split(" ", 1)
    return f"{figure} to {last}" if last.endswith(words) else f"between {first} and {last}"


def speed(items, peers="the alternatives"):
    if timed := rows(items):
        return f"Compared with {peers}, pufast is {ratios(timed)}."
    return "See the section's tables."


def against(peers):
    return lambda items: speed(items, peers)


def methods(items):
    (mean,) = (row for row in rows(items) if row.work.startswith("Geometric mean"))
    return f"The six are {ratios([mean])} than other implementations, as a geometric mean."


def growth(items):
    time, memory = (ratios(rows(items, unit, growth=True)) for unit in "sB")
    return f"Ten times the rows take {time}. They need {memory} memory."


def accuracy(items):
    def on_adult(name):
        return column(items, name, "Adult")["At random"]

    ours = span(map(on_adult, ("WPU", "uPU", "nnPU", "PUSB", "SAR-PU", "PGPU")))
    return (
        f"On Adult with random labels, the six methods are {ours}% accurate. "
        f"Logistic regression on all the true labels is {on_adult('All true labels')}% accurate."
    )


def cluster(items):
    precision = column(items, "Average precision")
    return (
        "Workers with less memory than the table rank ten million rows with an average precision "
        f"of {precision['On the cluster']}. One machine gets {precision['On one machine']}."
    )


def many(items):
    means = column(items, "Among unlabeled rows")
    ours = means.pop("pufast")
    shared = [row for row in rows(items) if row.work.startswith("32 problems")]
    return (
        f"One pass for 32 problems is {ratios(shared)} than 32 passes. On yeast genes, mean "
        f"average precision is {ours}, and the best other method's is "
        f"{max(means.values(), key=number)}."
    )


def ranking(items):
    means = column(items, "Mean", "twelve tables, with 30%")
    areas = column(items, "AUC", "SwissProt")
    ours = means.pop("`pufast.rank`")
    del means["All the true labels"]
    best = max(
        (name for name in means if "case by case" not in name), key=lambda n: number(means[n])
    )
    return (
        f"On twelve real tables with 30% of the positives labeled, average precision is {ours}. "
        f"The best other method ({best}) scores {means[best]}. On SwissProt, our AUC is "
        f"{areas['`pufast.rank`']} and logistic regression's is "
        f"{areas['Logistic regression on TF-IDF']}."
    )


def counting(items):
    name = "**Audit of 300.** The interval contains the true count"
    ways = "At random", "∝ posterior", "By one column", "Hardest first"
    share = span(column(items, way)[name] for way in ways)
    return f"After an audit of 300 rows, the interval contains the true count {share} of the time."


def classifying(items):
    means = column(items, "Mean")
    ours, full = means["AutoPU, ensemble"], means["Logistic regression on all the true labels"]
    return (
        f"AutoPU with the ensemble is {ours}% accurate on average. "
        f"Logistic regression on all the true labels is {full}% accurate."
    )


def adaptive(items):
    gaps = column(items, "Mean")
    ours = gaps.pop("AutoPUClassifier")
    best = min(gaps, key=lambda name: number(gaps[name]))
    return (
        f"With 30% of the positives labeled, its accuracy averages {ours} points below that of a "
        f"model given all the true labels. The best other method ({best}) is {gaps[best]} below."
    )


def boosted(items):
    ours, full = (span(column(items, name).values()) for name in ("AutoPU", "All true labels"))
    return (
        f"On Adult, AutoPU with trees is {ours}% accurate, depending on the labeling. "
        f"LightGBM on all the true labels is {full}% accurate."
    )


def species(items):
    areas = column(items, "Mean AUC")
    ours, theirs = (
        max((area for name, area in areas.items() if name.startswith("`") == own), key=number)
        for own in (True, False)
    )
    return (
        f"On sightings of tree species, our best mean AUC is {ours}. The others' best is {theirs}."
    )


def priors(items):
    errors = column(items, "Mean", "other libraries")
    ours = errors.pop("pufast `auto`")
    return (
        f"Under random labeling, the estimated prior is off by {ours} on average. "
        f"The best estimator of another library is off by {min(errors.values(), key=number)}."
    )


def labeling(items):
    rates = column(items, "Rejected", "Adult")
    return (
        f"On Adult, the test rejects random labeling in {rates['At random']} of draws where it is "
        f"true. It rejects it in {rates['∝ posterior']} of draws labeled ∝ posterior, and in "
        f"{rates['Hardest first']} of those labeled hardest first."
    )


def promises(items):
    kept = column(items, "Draws that reach it")["Labeled ∝ posterior"]
    return (
        "The targets test the promised recall under random labeling. "
        f"Under biased labeling, which breaks its assumption, {kept} of draws reach it."
    )


def survey(items):
    (table,) = (t for t in items if isinstance(t, Table) and "Table 5" in t.caption)
    wins = sum(line[-1] == "yes" for line in table.lines)
    return (
        f"Our best method beats the survey's best in {wins} of {len(table.lines)} settings. "
        "The survey's class counts differ from the public files', so its problems may differ too."
    )


def images(items):
    ours, theirs = (
        column(items, f"{source}, 30%", "DINOv2")["nnPU"].split()[0]
        for source in ("Ours", "Published")
    )
    return (
        f"On cats against dogs with 30% labeled, nnPU on frozen DINOv2 features is {ours}% "
        f"accurate. The survey, which trains a whole network, reports {theirs}%."
    )


def queries(items):
    ours, theirs = (
        max(column(items, name).values(), key=number).split()[0] for name in ("Ours", "Published")
    )
    return f"On MNIST, our best strategy is {ours}% accurate. The best published is {theirs}%."


def literature(items):
    scores = column(items, "adult", "accuracy")
    full = scores.pop("All true labels").split()[0]
    ours = span(cell for name, cell in scores.items() if not name.startswith(("pulearn", "pu-")))
    return f"On Adult, our methods are {ours}% accurate. All the true labels give {full}%."


HEADLINES = {
    "fits": against("scikit-learn, glum, PyTorch and NumPy"),
    "methods": methods,
    "kernels": against("BLAS, scikit-learn and KeOps"),
    "density_ratio": against("skada, cvxopt and densratio"),
    "scale": growth,
    "threads": lambda items: speed(
        [row for row in rows(items) if "n_jobs" in row.peer], "its own time on one thread"
    ),
    "accuracy": accuracy,
    "files": growth,
    "cluster": cluster,
    "many": many,
    "ranking": ranking,
    "ranking_speed": against("scikit-learn and LightGBM"),
    "counting": counting,
    "text": against("TF-IDF and LightGBM"),
    "ranking_accuracy": classifying,
    "adaptive": adaptive,
    "boosted": boosted,
    "species": species,
    "priors": priors,
    "labeling": labeling,
    "promises": promises,
    "survey": survey,
    "images": images,
    "queries": queries,
    "literature": literature,
}
