"""AutoPUClassifier on every data set under five ways of labeling, beside the peers."""

import contextlib
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
import scipy.sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import peers
import problems
from accuracy import NAIVE
from harness import Row, Suite, Table, fastest, limit_threads, measure, verdict, within
from methods import case_control
from priors import SETS
from problems import Problem
from pufast import AutoPUClassifier
from pufast.datasets import label_positives

suite = Suite("The automatic classifier")
run = suite.run

AUTO, SEEDS, MOST_ROWS = "AutoPUClassifier", (100, 101, 102), 20_000
MEAN_GAP, WORST_GAP = 1.5, 5.0


class Draw:
    """One split of a data set, its supervised model, and the five ways to label it."""

    def __init__(self, name, seed):
        if name == "adult":
            self.problem = problems.adult()
        else:
            X, y = problems.real(name)
            size = min(int(0.7 * len(y)), MOST_ROWS)
            parts = train_test_split(X, y, train_size=size, stratify=y, random_state=seed)
            self.problem = Problem(*parts[::2], *(part[:MOST_ROWS] for part in parts[1::2]))
        problem = self.problem
        if scipy.sparse.issparse(problem.X):
            self.scaled, self.logistic = problem, partial(LogisticRegression, C=30, max_iter=500)
            svd = TruncatedSVD(200, random_state=0).fit(problem.X)
            X, X_test = svd.transform(problem.X), svd.transform(problem.X_test)
            self.dense = Problem(X, problem.y, X_test, problem.y_test).scaled()
        else:
            self.scaled = self.dense = problem.scaled()
            self.logistic = peers.newton
        supervised = self.logistic().fit(self.scaled.X, problem.y)
        self.ceiling = 100 * self.scaled.accuracy(supervised)
        biased = {"posterior": supervised.predict_proba(self.scaled.X)[:, 1]}
        self.labelings = {
            "At random": {},
            "∝ posterior": {"mechanism": "posterior", **biased},
            "∝ posterior¹⁰": {"mechanism": "posterior", "power": 10, **biased},
            "By two columns": {"mechanism": "columns", "columns": self._two_columns(name, seed)},
            "Hardest first": {"mechanism": "hardest", **biased},
        }

    def _two_columns(self, name, seed):
        X, y = scipy.sparse.csc_matrix(self.problem.X), self.problem.y
        variance = np.ravel(X.power(2).mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2
        strength = np.abs(X.T @ (y - y.mean())) / np.sqrt(np.maximum(variance, 1e-9))
        chosen = np.random.default_rng(seed).choice(np.argsort(-strength)[:10], 2, replace=False)
        return X[:, [0, 2] if name == "adult" else chosen].toarray()


def elkan_noto(X, labels):
    """pulearn's, with the first seed whose held-out tenth has a labeled row: it refuses others."""
    import pulearn

    for seed in range(20):
        with contextlib.suppress(ValueError):
            return pulearn.ElkanotoPuClassifier(peers.newton(), random_state=seed).fit(X, labels)
    raise RuntimeError("pulearn's Elkan-Noto refused every seed")


def peer_fits(X, labels, prior, with_lbe):
    import pulearn
    import torch
    from pu_toolbox.estimators.bias_aware.lbe import LBEClassifier
    from pu_toolbox.estimators.bias_aware.pusb import PUSBClassifier
    from pu_toolbox.estimators.classic.elkan_noto import ElkanNotoClassifier
    from pu_toolbox.estimators.risk.nnpu import NonNegativePUClassifier
    from pu_toolbox.estimators.risk.upu import UPUClassifier

    stacked = case_control(X, labels)
    minibatch = NonNegativePUClassifier(
        class_prior=prior,
        optimizer=torch.optim.Adam([torch.zeros(1)], lr=0.05),
        max_epochs=max(2, 40_000 // len(X)),
        device="cpu",
        random_state=0,
    )
    descent = pulearn.NNPUClassifier(prior, learning_rate=3, max_iter=100, random_state=0)
    fits = {
        "pulearn Elkan-Noto": elkan_noto(X, labels),
        "pulearn nnPU": descent.fit(*stacked),
        "pu-toolbox Elkan-Noto": ElkanNotoClassifier(peers.newton(), random_state=0).fit(X, labels),
        "pu-toolbox uPU": UPUClassifier(prior, loss="logistic").fit(*stacked),
        "pu-toolbox nnPU": minibatch.fit(*stacked),
        "pu-toolbox PUSB": peers.cut_at_prior(PUSBClassifier().fit(X, labels), X, prior),
    }
    if with_lbe:
        fits["pu-toolbox LBE"] = LBEClassifier().fit(X, labels, class_prior=prior)
    return fits


def calibration_error(model, problem):
    """The mean distance between probability and outcome, over ten equal ranges of probability."""
    p = model.predict_proba(problem.X_test)[:, 1]
    sums = np.bincount(np.minimum(10 * p, 9).astype(int), p - problem.y_test)
    return np.abs(sums).sum() / len(p)


def one_labeling(draw, labels, with_lbe):
    """Each method's accuracy, and our model."""
    problem, dense = draw.problem, draw.dense
    model = AutoPUClassifier(prior=problem.prior, random_state=0).fit(problem.X, labels)
    accuracy = {AUTO: problem.accuracy(model)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fits = peer_fits(dense.X, labels, problem.prior, with_lbe)
    accuracy |= {name: dense.accuracy(fit) for name, fit in fits.items()}
    accuracy[NAIVE] = draw.scaled.accuracy(draw.logistic().fit(draw.scaled.X, labels))
    return {name: 100 * value for name, value in accuracy.items()}, model


def compare(fraction, seeds, targets):
    accuracy = defaultdict(lambda: defaultdict(list))  # by method, then by set and labeling
    ceilings, chosen, errors = defaultdict(list), defaultdict(list), defaultdict(list)
    for name, seed in ((name, seed) for name in SETS for seed in seeds):
        with limit_threads(1):
            draw = Draw(name, seed)
            for labeling, options in draw.labelings.items():
                labels = label_positives(draw.problem.y, fraction, random_state=seed, **options)
                found, model = one_labeling(draw, labels, with_lbe=targets)
                for method, value in found.items():
                    accuracy[method][name, labeling].append(value)
                chosen[labeling].append(model.mechanism_)
                errors[labeling].append(calibration_error(model, draw.problem))
        ceilings[name].append(draw.ceiling)

    labelings = list(chosen)
    means = {
        method: np.array([[np.mean(cells[name, way]) for way in labelings] for name in SETS])
        for method, cells in accuracy.items()
    }
    ceiling = np.array([[np.mean(ceilings[name])] for name in SETS])
    lines = [
        [title, *(f"{value:.1f}" for value in [*row, *top])]
        for title, row, top in zip(SETS.values(), means[AUTO], ceiling, strict=True)
    ]
    lines.append(["Calibration error", *(f"{np.mean(errors[way]):.3f}" for way in labelings), ""])
    kinds = ("random", "gap", "attributes")
    counts = (" / ".join(str(chosen[way].count(kind)) for kind in kinds) for way in labelings)
    lines.append([f"Fits that chose {' / '.join(kinds)}", *counts, ""])
    caption = f"`{AUTO}`'s test accuracy in percent, with {fraction:.0%} of the positives labeled:"
    yield Table(["Data", *labelings, "All true labels"], lines, caption)

    gaps = {method: ceiling - table for method, table in means.items()}
    lines = [
        [method, *(f"{value:.1f}" for value in [*gap.mean(axis=0), gap.mean(), gap.max()]), "", ""]
        for method, gap in gaps.items()
    ]
    if targets:
        ours, *theirs = (gap.mean() for gap in gaps.values())
        met = ours <= MEAN_GAP and gaps[AUTO].max() <= WORST_GAP and ours < min(theirs)
        lines[0][-2:] = f"mean ≤ {MEAN_GAP}, worst ≤ {WORST_GAP:g}, best of all", verdict(met)
    caption = "Points of accuracy below a model given all the true labels (lower is better):"
    yield Table(["Method", *labelings, "Mean", "Worst", "Target", "Met"], lines, caption)


@suite.case
def thirty_percent():
    """Linear models with the true prior, and the mean of three draws. The draws of Segment and
    Splice were looked at during development. Adult has its own split; the others get a new 70/30
    split in each draw, with at most 20,000 rows on either side. The posterior and "all true labels"
    are scikit-learn's logistic regression. The two columns are age and education on Adult, and
    elsewhere two of the ten that correlate most with the class. The peers get standardised columns,
    the prior where they take one, the table in the case-control form that their risks assume, and
    SMS as 200 singular vectors, since they need dense input. Their nnPU takes larger steps than by
    default, and their PUSB gets a threshold at the prior's quantile, which it lacks. Points below
    are averaged over the sets, and "Worst" is the largest for any set and labeling. Calibration
    error is the mean distance between probability and outcome in ten bins."""
    yield from compare(0.3, SEEDS, targets=True)


@suite.case
def ten_percent():
    """The same with 10% labeled and two draws, and without LBE, which is slow."""
    yield from compare(0.1, SEEDS[:2], targets=False)


@suite.case
def automatic_fit_time():
    """Adult as a dense array, with 30% labeled and the prior given. Biased labels take longer,
    since more candidates are worth tuning."""
    draw = Draw("adult", 0)
    problem, scaled = draw.problem, draw.scaled
    peer = fastest({"newton-cholesky": partial(peers.newton().fit, scaled.X, scaled.y)})
    for labeling, options in draw.labelings.items():
        labels = label_positives(problem.y, 0.3, random_state=0, **options)
        model = AutoPUClassifier(prior=problem.prior, random_state=0)
        ours = measure(partial(model.fit, problem.X, labels), budget=3)
        answers = problem.describe(ours.result), scaled.describe(peer.result)
        work = f"`{AUTO}`, {labeling[0].lower()}{labeling[1:]}"
        yield Row(work, ours.seconds, peer.label, peer.seconds, within(10), *answers)


if __name__ == "__main__":
    suite.main()
