"""The test of random labeling: its level, its power, and the columns that it names."""

import time
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtr

import problems
from accuracy import Trial
from harness import Suite, Table, limit_threads, verdict
from problems import LABELED_SHARE
from pufast.datasets import label_positives
from pufast.diagnostics import check_random_labeling

suite = Suite("The test of random labeling")
run = suite.run

PRIOR, ADULT_ROWS, N_COLUMNS = 0.24, 32_000, 8
MOST_LEVEL, LEAST_POWER = 0.07, 0.8


def index(X):
    return X[:, :4] @ [1.5, -1.1, 0.8, 0.6]


def clusters(X):
    distances = ((X[:, None, :2] - [[1, 1], [-1.2, 0.4], [0.2, -1.4]]) ** 2).sum(axis=2)
    return np.log(np.exp(-4 * np.minimum(distances, 100)).sum(axis=1))


# Each is P(y=1|x), with an offset b that sets the prior.
SHAPES = {
    "Logistic": lambda X, b: expit(index(X) + b),
    "Probit": lambda X, b: ndtr(0.6 * index(X) + b),
    "Heavy tails": lambda X, b: 0.5 + np.arctan(1.5 * index(X) + b) / np.pi,
    "XOR": lambda X, b: expit(2.5 * X[:, 0] * X[:, 1] + b),
    "Ring": lambda X, b: expit(b - 12 * np.abs(np.hypot(X[:, 0], X[:, 1]) - 1.5)),
    "Three clusters": lambda X, b: expit(2 * clusters(X) + b),
    "Three faint clusters": lambda X, b: expit(0.7 * clusters(X) + b),
    "Levels off at 0.7": lambda X, b: 0.7 * expit(2 * index(X) + b),
    "Separable": lambda X, b: 1.0 * (index(X) + b > 0),
}


@cache
def offset(shape):
    X = np.random.default_rng(0).standard_normal((2_000_000, 4))
    return brentq(lambda b: SHAPES[shape](X, b).mean() - PRIOR, -20, 20, xtol=1e-4)


def population(shape, n_rows, rng):
    X = rng.standard_normal((n_rows, N_COLUMNS))
    posterior = SHAPES[shape](X, offset(shape))
    return X, rng.random(n_rows) < posterior, posterior


def censored(shape, n_rows, rng, share=LABELED_SHARE):
    X, y, _ = population(shape, n_rows, rng)
    return {"X": X, "y": y & (rng.random(n_rows) < share), "prior": PRIOR}


def own_prior(shape, n_rows, rng):
    X, y, _ = population(shape, n_rows, rng)
    return {"X": X, "y": label_positives(y, LABELED_SHARE, random_state=rng), "prior": y.mean()}


def by_frequency(shape, n_rows, rng):
    return {**censored(shape, n_rows, rng), "prior": None, "label_frequency": LABELED_SHARE}


def case_control(shape, n_rows, rng):
    X, y, _ = population(shape, 2 * n_rows, rng)
    positives = X[n_rows:][y[n_rows:]]
    labels = np.repeat([1, 0], [len(positives), n_rows])
    X = np.vstack([positives, X[:n_rows]])
    return {"X": X, "y": labels, "prior": PRIOR, "scenario": "case-control"}


def grouped(shape, n_rows, rng):
    """Groups of 1 to 9 near copies, which share their class and their label."""
    units = censored(shape, n_rows // 5, rng)
    groups = np.repeat(np.arange(n_rows // 5), rng.integers(1, 10, n_rows // 5))
    X = units["X"][groups] + 0.01 * rng.standard_normal((len(groups), N_COLUMNS))
    return {"X": X, "y": units["y"][groups], "prior": PRIOR, "groups": groups}


def thinned(shape, n_rows, rng):
    """A fifth of the unlabeled rows, each with weight 5."""
    whole = censored(shape, 3 * n_rows, rng)
    kept = whole["y"] | (rng.random(3 * n_rows) < 0.2)
    labels = whole["y"][kept]
    return {"X": whole["X"][kept], "y": labels, "prior": PRIOR, "sample_weight": 5 - 4 * labels}


DESIGNS = {
    "Censoring": censored,
    "The table's own prior": own_prior,
    "`label_frequency` given": by_frequency,
    "80% labeled": lambda *given: censored(*given, share=0.8),
    "Case-control": case_control,
    "Groups": grouped,
    "Weights": thinned,
}


def checks(draw, n_draws):
    rngs = map(np.random.default_rng, np.random.SeedSequence(0).spawn(n_draws))
    with limit_threads(1):
        return [check_random_labeling(**draw(rng), random_state=rng) for rng in rngs]


def percent(flags):
    return f"{np.mean(list(flags)):.0%}"


def rejected(results):
    return float(np.mean([result.p_value < 0.05 for result in results]))


def level_line(names, results):
    rate, named = rejected(results), percent(bool(result.columns) for result in results)
    return [*names, str(len(results)), f"{rate:.1%}", named, verdict(rate <= MOST_LEVEL)]


LEVEL_HEADER = ["Draws", "Rejected", "Blames a column", "Rejected in at most 7%"]


@suite.case
def level_by_shape():
    """Eight Gaussian columns, of which two to four matter; a population's prior of 0.24, which is
    given; and each positive labeled with chance 0.3. All other arguments are the defaults."""
    lines = []
    for shape in SHAPES:
        for n_rows, n_draws in ((300, 45), (3000, 30)):
            results = checks(lambda rng: censored(shape, n_rows, rng), n_draws)  # noqa: B023
            lines.append(level_line([shape, f"{n_rows:,}"], results))
    yield Table(
        ["Posterior", "Rows", *LEVEL_HEADER],
        lines,
        "False alarms under random labeling, at the 5% level:",
    )


@suite.case
def level_by_design():
    """Separable classes are the hardest case for false alarms, because the top-scoring rows are
    labeled at exactly the highest rate that random labeling allows. A group is 1 to 9 near copies
    with one class and one label. With weights, a fifth of the unlabeled rows are kept, each with
    weight 5."""
    sizes = [(name, 1500, 60) for name in DESIGNS] + [("Censoring", ADULT_ROWS, 30)]
    lines = []
    for name, n_rows, n_draws in sizes:
        results = checks(lambda rng: DESIGNS[name]("Separable", n_rows, rng), n_draws)  # noqa: B023
        lines.append(level_line([name, f"{n_rows:,}"], results))
    caption = "False alarms with separable classes, at the 5% level:"
    yield Table(["Design", "Rows", *LEVEL_HEADER], lines, caption)


def labelings(X, posterior, columns):
    by_posterior = {"mechanism": "posterior", "posterior": posterior}
    return {
        "∝ posterior": by_posterior,
        "∝ posterior¹⁰": {**by_posterior, "power": 10},
        "Hardest first": {**by_posterior, "mechanism": "hardest"},
        **{name: {"mechanism": "columns", "columns": X[:, at]} for name, at in columns.items()},
    }


def power_line(results, columns):
    """``columns`` are those that drive the labeling, if any do."""
    first = [result.columns[:1] for result in results]
    return [
        f"{rejected(results):.0%}",
        percent(result.pattern == "typicality" for result in results),
        percent(bool(named) and named[0] in columns for named in first) if columns else "",
        percent(bool(named) and named[0] not in columns for named in first),
    ]


POWER_HEADER = [
    "Rejected",
    "Blames typicality",
    "Names a right column first",
    "Names a wrong column first",
]
DRIVERS = {"By a noise column": [5], "By a noise and a class column": [1, 6]}


def biased(shape, labeling, rng):
    """The arguments of a check; and the most that P(s=1|x) reaches, over the label frequency."""
    X, y, posterior = population(shape, ADULT_ROWS, rng)
    options = labelings(X, posterior, DRIVERS)[labeling]
    labels, e = label_positives(
        y, LABELED_SHARE, return_propensity=True, random_state=rng, **options
    )
    return {"X": X, "y": labels, "prior": PRIOR}, (posterior * e).max() / LABELED_SHARE


def power_lines(shape, labeling, n_draws):
    results = checks(lambda rng: biased(shape, labeling, rng)[0], n_draws)
    peak = biased(shape, labeling, np.random.default_rng(0))[1]
    return [shape, f"{peak:.2f}", *power_line(results, DRIVERS.get(labeling, []))], results


@suite.case
def power_by_posterior():
    """32,000 rows with 30% of the positives labeled, and 10 draws. The peak is a row's largest
    chance of being labeled, divided by the share of positives that are labeled. If the peak is at
    most 1, random labeling of another posterior with the same prior gives exactly the same data, so
    no valid test can detect the bias. Just above 1, detecting it takes far more rows."""
    lines = []
    for shape in SHAPES:
        line, results = power_lines(shape, "∝ posterior", 10)
        met = verdict(rejected(results) >= LEAST_POWER)
        lines.append([*line[:4], line[5], met if float(line[1]) > 1 else "**no**: not testable"])
    header = ["Posterior", "Peak", *POWER_HEADER[:2], "Blames a column", "Rejected in at least 80%"]
    yield Table(
        header, lines, "Detecting labels ∝ posterior, by the posterior's shape:", judged="Rejected"
    )


@suite.case
def power_by_other_labeling():
    """The same under the other mechanisms of `label_positives`; 5 draws. A class column also moves
    the posterior, and a noise column does not."""
    lines = [
        [labeling, *power_lines(shape, labeling, 5)[0]]
        for labeling in ("∝ posterior¹⁰", "Hardest first", *DRIVERS)
        for shape in ("Logistic", "Heavy tails", "XOR")
    ]
    yield Table(
        ["Labeling", "Posterior", "Peak", *POWER_HEADER],
        lines,
        "Detecting other kinds of biased labeling:",
    )


@suite.case
def on_adult():
    """Adult's 32,561 training rows in 108 columns, with 30% of the positives labeled and the true
    prior given. The posterior is that of a supervised logistic regression. The time is processor
    time for one check, on one thread."""
    trial = Trial(problems.adult())
    X, y, prior = trial.problem.X, trial.problem.y, trial.problem.prior
    drivers = {"By age and years of education": [0, 2], "By hours per week": [5]}
    lines = []
    for name, options in {"At random": {}, **labelings(X, trial.posterior, drivers)}.items():

        def draw(rng, options=options):
            labels = label_positives(y, LABELED_SHARE, random_state=rng, **options)
            return {"X": X, "y": labels, "prior": prior}

        start = time.process_time()
        results = checks(draw, 10 if options else 30)
        seconds, rate = (time.process_time() - start) / len(results), rejected(results)
        target = {
            "At random": ["at most 7%", verdict(rate <= MOST_LEVEL)],
            "∝ posterior": ["at least 80%", verdict(rate >= LEAST_POWER)],
        }.get(name, ["", ""])
        figures = power_line(results, drivers.get(name, []))
        lines.append([name, str(len(results)), *figures, f"{seconds:.2f} s", *target])
    yield Table(["Labeling", "Draws", *POWER_HEADER, "Time", "Target", "Met"], lines, "On Adult:")


if __name__ == "__main__":
    suite.main()
