"""The time and memory of the forest and of `pufast.rank`."""

from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.metrics import average_precision_score
from sklearn.tree import DecisionTreeClassifier

import problems
from figures import format_figure
from harness import CORES, Points, Row, Suite, Table, added_memory, faster, fastest, measure, within
from plain import PLAIN, boosted, numbers, plain_precision
from pufast._backend import CpuBackend
from pufast._data.pu_labels import PULabels
from pufast._models.ensemble.forest import Grower, Recipe
from pufast._models.ensemble.rows import HostRows
from ranking import OURS, ranked
from tables import LABELINGS, TABLES, cases

suite = Suite("Time and memory")
run = suite.run

CASES = cases(TABLES, shares=[0.3], labelings=LABELINGS[:1], draws=[0])
TREES, RATIO = 200, 2


def our_forest(X, labels):
    rows = HostRows(
        CpuBackend(CORES),
        X,
        (),
        PULabels(labels.astype(float), None, True),
        1.0,
        None,
        5,
        np.random.default_rng(0),
        lambda step: None,
    )
    recipe = Recipe(TREES, random=False, columns=round(X.shape[1] ** 0.5), ratio=RATIO, leaf=1)
    return Grower(rows).grow(recipe)[1]


def their_tree(X, labels, seed):
    """As in ours, a tree holds out three rows in eight, and draws its bag from the others."""
    rng = np.random.default_rng(seed)
    held = rng.random(len(X)) < 3 / 8
    positives, others = (np.flatnonzero(~held & (labels == side)) for side in (1, 0))
    size = min(RATIO * len(positives), len(others))
    bag = np.append(positives, rng.choice(others, size, replace=False))
    tree = DecisionTreeClassifier(max_features="sqrt", random_state=seed)
    tree.fit(X[bag], labels[bag], check_input=False)
    return held, tree.predict_proba(X[held], check_input=False)[:, 1]


def their_forest(X, labels, threads):
    votes, counts = np.zeros((2, len(X)))
    jobs = (delayed(their_tree)(X, labels, seed) for seed in range(TREES))
    for held, shares in Parallel(threads, prefer="threads")(jobs):
        votes[held] += shares
        counts += held
    return votes / counts


def by_threads(name, call):
    """The peer's best time, on one thread or on all."""
    timings = (measure(partial(call, n), name=name, threads=n, budget=1) for n in {1, CORES})
    return min(timings, key=lambda timing: timing.seconds)


def summary(work, pairs, target, caption):
    """A row for the geometric means, and a table of each case. A pair is our timing and theirs."""
    seconds = np.array([[timing.seconds for timing in pair] for pair in pairs])
    precision = np.array(
        [[case.precision(t.result) for t in pair] for case, pair in zip(CASES, pairs, strict=True)]
    )
    (ours, theirs), (mine, its) = gmean(seconds), precision.mean(axis=0)
    answers = (f"precision {value:.1f}" for value in (mine, its))
    yield Row(work, ours, pairs[0][1].name, theirs, target, *answers, sound=mine > its - 0.5)
    lines = [
        [f"`{case.table}`", *map(format_figure, times), speed(*times), f"{a:.1f}", f"{b:.1f}"]
        for case, times, (a, b) in zip(CASES, seconds, precision, strict=True)
    ]
    header = ["Table", "Our time", "Its time", "Ours against it", "Our precision", "Its precision"]
    yield Table(header, lines, caption)


def speed(ours, theirs):
    return f"{theirs / ours:.1f}× faster" if ours <= theirs else f"{ours / theirs:.1f}× slower"


@suite.case
def forest():
    """200 trees with best splits, each on five eighths of the labeled rows and twice as many
    unlabeled ones, with out-of-bag scores for every row. Both sides get the same one-hot float32
    table, and draw their bags by the same rule. Our time includes binning. The figure is the
    geometric mean over the twelve tables, with 30% labeled at random. Precision is average
    precision among the unlabeled rows."""
    pairs = []
    for case in CASES:
        X, labels = np.ascontiguousarray(numbers(case.X), np.float32), case.labels
        ours = measure(partial(our_forest, X, labels), budget=0.5)
        pairs.append((ours, by_threads("scikit-learn", partial(their_forest, X, labels))))
    yield from summary(
        "pufast's forest of 200 trees",
        pairs,
        faster(10),
        "The forest compared with scikit-learn's:",
    )


@suite.case
def whole_ranking():
    """From a raw data frame to the order, with no arguments, beside LightGBM with its defaults on
    five folds. The tables and the labels are the same as for the forest. The plot has these times,
    and the precision over all four ways of labeling and three draws."""
    pairs, others = [], {name: [] for name in PLAIN if name != "LightGBM"}
    for case in CASES:
        X, labels = case.X, case.labels
        ours = measure(lambda X=X, labels=labels: ranked(X, labels)[1])
        pairs.append((ours, by_threads("LightGBM", partial(boosted, X, labels))))
        for name, timings in others.items():
            timings.append(fastest({name: partial(PLAIN[name], X, labels)}, budget=0).seconds)
    yield from summary(OURS, pairs, faster(1), f"{OURS} compared with five-fold LightGBM:")
    ours, lightgbm = gmean([[timing.seconds for timing in pair] for pair in pairs])
    seconds = {name: gmean(timings) for name, timings in others.items()}
    yield from (Row(OURS, ours, name, theirs) for name, theirs in seconds.items())

    every = cases(TABLES, shares=[0.3])
    precision = np.mean([case.precision(ranked(case.X, case.labels)[1]) for case in every])
    points = {"pufast.rank": (ours, precision)}
    for name, time in (seconds | {"LightGBM": lightgbm}).items():
        points[name] = time, np.mean([plain_precision(name, case) for case in every])
    title = "Twelve real tables, with 30% of the positives labeled"
    axes = "Seconds for a table (geometric mean)", "Average precision (%)"
    yield Points("ranking", title, *axes, points)


def million():
    return problems.dense(1_000_000, 30, correlation=0.5)


def prepared():
    problem = million()
    return partial(ranked, problem.X, problem.labels)


@suite.case
def million_rows():
    """A million rows of 30 Gaussian float64 columns, with 30% of the positives labeled."""
    problem = million()
    X, labels, hidden = problem.X, problem.labels, problem.labels == 0
    ours = measure(lambda: ranked(X, labels)[1], budget=0)
    peer = measure(partial(boosted, X, labels, CORES), name="LightGBM", threads=CORES, budget=0)
    precision = [average_precision_score(problem.y[hidden], t.result[hidden]) for t in (ours, peer)]
    answers = (f"precision {100 * value:.1f}" for value in precision)
    work = f"{OURS}, 1,000,000 × 30"
    sound = precision[0] > precision[1] - 0.005
    yield Row(work, ours.seconds, peer.label, peer.seconds, faster(1), *answers, sound=sound)
    yield Row(
        f"{work}, memory", added_memory(prepared).bytes, "the input", X.nbytes, within(2), unit="B"
    )


if __name__ == "__main__":
    suite.main()
