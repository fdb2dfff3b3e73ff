"""The error of each estimate of the prior, and how often the default's interval holds the truth."""

import warnings
from functools import cache

import numpy as np
import scipy.sparse
from scipy.special import expit, ndtr
from sklearn.datasets import make_moons
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression

import peers
import problems
from harness import Suite, Table, verdict
from pufast import estimate_prior
from pufast.datasets import label_positives

suite = Suite("The prior")
run = suite.run

SETS = {
    "adult": "Adult",
    "breast_cancer_wisconsin": "Breast",
    "image_segmentation": "Segment",
    "mushroom": "Mushroom",
    "splice": "Splice",
    "shuttle": "Shuttle",
    "skin": "Skin",
    "sms_spam": "SMS",
}
METHODS = ("auto", "bbe", "dedpul", "elkan-noto", "km2", "likelihood", "tice")
FRACTIONS, SEEDS = (0.1, 0.3), (100, 101, 102)
MOST_ERROR, LEAST_COVERAGE = 0.03, 0.9
KERNEL_ROWS = 500


def estimate(X, labels, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The labeled rows look much like")
        return estimate_prior(X, labels, random_state=0, **options)


@cache
def data(name):
    """The columns as they are, the same standardised for scikit-learn, and the classes."""
    X, y = problems.real(name)
    return X, X if scipy.sparse.issparse(X) else problems.Problem(X, y, X, y).scaled().X, y


@cache
def dense(name):
    X = data(name)[1]
    return TruncatedSVD(100, random_state=0).fit_transform(X) if scipy.sparse.issparse(X) else X


def own_priors(name, labels):
    return {f"`{m}`": estimate(data(name)[0], labels, method=m).prior for m in METHODS}


def pulearn_priors(name, labels):
    from pulearn import priors

    estimators = {
        "label frequency": priors.LabelFrequencyPriorEstimator(),
        "histogram match": priors.HistogramMatchPriorEstimator(),
        "SCAR EM": priors.ScarEMPriorEstimator(),
    }
    X = dense(name)
    return {f"pulearn {key}": one.fit(X, labels).result_.pi for key, one in estimators.items()}


def toolbox_priors(name, labels):
    """They estimate the share of positives among the unlabeled rows, which is converted."""
    from pu_toolbox.prior import ClassPriorEstimator, KernelMeanPriorEstimator, ReCPEEstimator

    order = np.random.default_rng(0).permutation(len(labels))  # its centres are the first rows
    X, labels = dense(name)[order], labels[order]
    few = np.concatenate([np.flatnonzero(labels == side)[:KERNEL_ROWS] for side in (0, 1)])
    means = KernelMeanPriorEstimator(variant="km2").fit(X[few], labels[few])
    shares = {
        "KM1": means.km1_estimate_,
        "KM2": means.km2_estimate_,
        "ReCPE": ReCPEEstimator().fit(X[few], labels[few]).class_prior_,
        "penalised L1": ClassPriorEstimator().fit(X, labels).class_prior_,
    }
    known = labels.mean()
    return {f"pu-toolbox {key}": known + (1 - known) * share for key, share in shares.items()}


def errors_at_random(find, seeds=SEEDS):
    """For each estimator, its mean absolute error on each set."""
    errors = {}
    for name in SETS:
        y = data(name)[2]
        draws = [label_positives(y, f, random_state=seed) for f in FRACTIONS for seed in seeds]
        found = [find(name, labels) for labels in draws]
        for key in found[0]:
            errors.setdefault(key, []).append(np.mean([abs(f[key] - y.mean()) for f in found]))
    return errors


def error_lines(errors):
    return [[key, *(f"{e:.3f}" for e in [*row, np.mean(row)])] for key, row in errors.items()]


@suite.case
def at_random():
    """All the rows of each set, with 10% and 30% of the positives labeled at random and three draws
    of each. The default's settings were chosen without Mushroom, Splice and Shuttle, and on other
    draws."""
    errors = errors_at_random(own_priors)
    lines = [[*line, "", ""] for line in error_lines(errors)]
    lines[0][-2:] = f"≤ {MOST_ERROR}", verdict(np.mean(errors["`auto`"]) <= MOST_ERROR)
    header = ["`method`", *SETS.values(), "Mean", "Target", "Met"]
    yield Table(header, lines, "Mean absolute error of the prior under random labeling:")


@suite.case
def of_peers():
    """The first draw at each share, and every estimator of the two libraries at its defaults, on
    standardised columns. They get SMS as 100 singular vectors, in place of 8,713 dense columns.
    KM1, KM2 and ReCPE hold a kernel matrix of all their rows, so they get at most 500 labeled and
    500 unlabeled ones."""

    def find(name, labels):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = {**pulearn_priors(name, labels), **toolbox_priors(name, labels)}
        return {"pufast `auto`": estimate(data(name)[0], labels).prior, **found}

    errors = errors_at_random(find, SEEDS[:1])
    ours, *theirs = (np.mean(row) for row in errors.values())
    lines = [[*line, "", ""] for line in error_lines(errors)]
    lines[0][-2:] = "below every peer", verdict(ours < min(theirs))
    header = ["Estimator", *SETS.values(), "Mean", "Target", "Met"]
    yield Table(header, lines, "The same error, compared with other libraries:")


def biased_labelings(name):
    X, scaled, y = data(name)
    sparse = scipy.sparse.issparse(X)
    supervised = LogisticRegression(C=10) if sparse else peers.newton()
    posterior = supervised.fit(scaled, y).predict_proba(scaled)[:, 1]
    by_posterior = {"mechanism": "posterior", "posterior": posterior}
    return {
        "∝ posterior": by_posterior,
        "∝ posterior¹⁰": {**by_posterior, "power": 10},
        "By two columns": {"mechanism": "columns", "columns": dense(name)[:, [0, 2]]},
        "Hardest first": {**by_posterior, "mechanism": "hardest"},
    }


@suite.case
def biased():
    """One draw for each of the eight sets, with 30% labeled. The posterior is a supervised logistic
    regression's, and the columns are the first and third (for SMS, singular vectors). Every method
    assumes random labeling, so there is no target."""
    errors = {}
    for name in SETS:
        y = data(name)[2]
        for labeling, options in biased_labelings(name).items():
            labels = label_positives(y, 0.3, random_state=SEEDS[0], **options)
            for key, prior in own_priors(name, labels).items():
                errors.setdefault(key, {}).setdefault(labeling, []).append(prior - y.mean())
    lines = [
        [key, *(f"{np.abs(e).mean():.3f} ({np.mean(e):+.3f})" for e in row.values())]
        for key, row in errors.items()
    ]
    caption = "Mean absolute error, and in brackets mean error, under biased labeling:"
    yield Table(["`method`", *errors["`auto`"]], lines, caption)


def gaussians(distance, prior=0.3, columns=5, spread=1.0):
    def draw(size, rng):
        X, y = rng.normal(size=(size, columns)), rng.random(size) < prior
        X[y] *= spread
        X[y, :4] += distance / 2
        return X, y

    return draw


def by_posterior(posterior):
    def draw(size, rng):
        X = rng.normal(size=(size, 5))
        return X, rng.random(size) < posterior(X, X[:, :4].sum(axis=1) / 2)

    return draw


def clusters(size, rng):
    centres = np.random.default_rng(0).normal(scale=1.5, size=(8, 6))
    cluster = rng.integers(8, size=size)
    return centres[cluster] + rng.normal(size=(size, 6)), cluster < 3


def heavy_tails(size, rng):
    y = rng.random(size) < 0.4
    return rng.standard_t(5, size=(size, 6)) + 1.3 * y[:, None], y


def indicators(size, rng):
    y, rates = rng.random(size) < 0.25, np.random.default_rng(0).beta(1, 2, size=(2, 20))
    return 1.0 * (rng.random((size, 20)) < rates[1 * y]), y


FAMILIES = {
    "Gaussians 1.5 apart": gaussians(1.5),
    "Gaussians 4 apart": gaussians(4),
    "Gaussians, prior 0.05": gaussians(3, prior=0.05),
    "Gaussians, prior 0.7": gaussians(3, prior=0.7),
    "Gaussians, 50 columns": gaussians(3, columns=50),
    "Narrower positives": gaussians(1.8, spread=0.6),
    "Probit": by_posterior(lambda X, t: ndtr(1.5 * t - 0.7)),
    "Cauchit": by_posterior(lambda X, t: 0.5 + np.arctan(5 * t - 2) / np.pi),
    "Ring": by_posterior(lambda X, t: expit(5 - 5 * (X[:, :2] ** 2).sum(axis=1))),
    "Exclusive or": by_posterior(lambda X, t: expit(6 * X[:, 0] * X[:, 1] - 1)),
    "Moons": lambda size, rng: make_moons(size, noise=0.25, random_state=rng.integers(2**31)),
    "Eight clusters": clusters,
    "Student's t": heavy_tails,
    "20 indicators": indicators,
}
SIZES, N_DRAWS = (400, 4000), 12


def generated(draw, size, scenario, rng):
    X, y = draw(size, rng)
    labels = (y == 1) & (rng.random(size) < 0.3)
    if labels.sum() < 2:  # which estimate_prior refuses
        return generated(draw, size, scenario, rng)
    if scenario == "censoring":
        return X, labels
    return np.vstack([X[labels], draw(size, rng)[0]]), np.arange(labels.sum() + size) < labels.sum()


@suite.case
def intervals():
    """The default method, with 30% of the positives labeled at random. Each cell has 12 draws under
    censoring and 12 under case-control, and the truth is the population's prior. The last three
    families had no part in choosing the default's settings."""
    found = {}
    for number, (family, draw) in enumerate(FAMILIES.items()):
        prior = draw(500_000, np.random.default_rng(0))[1].mean()
        for size in SIZES:
            rng, results = np.random.default_rng([100, number, size]), []
            for scenario in ("censoring", "case-control") * N_DRAWS:
                result = estimate(*generated(draw, size, scenario, rng), scenario=scenario)
                low, high = result.interval
                results.append(
                    (low <= prior <= high, high - result.prior, abs(result.prior - prior))
                )
            found.setdefault(family, []).append(np.mean(results, axis=0))
    found["All"] = np.mean(list(found.values()), axis=0)
    lines = [
        [
            family,
            *(cell for c, w, e in row for cell in (f"{c:.0%}", f"{w:.3f}", f"{e:.3f}")),
            "",
            "",
        ]
        for family, row in found.items()
    ]
    lines[-1][-2:] = f"≥ {LEAST_COVERAGE:.0%}", verdict(found["All"][:, 0].min() >= LEAST_COVERAGE)
    columns = [
        cell
        for size in SIZES
        for cell in (
            f"{size:,} rows: contains the prior",
            "Upper end minus estimate",
            "Mean absolute error",
        )
    ]
    yield Table(["Data", *columns, "Target", "Met"], lines, "The 95% interval on generated data:")


if __name__ == "__main__":
    suite.main()
