"""Accuracy with default settings on real data, under each way of labeling."""

import warnings

import numpy as np
from sklearn.model_selection import train_test_split

import peers
import problems
from harness import Suite, Table, limit_threads, verdict
from problems import LABELED_SHARE, METHODS, Problem, classifier
from pufast.datasets import label_positives

suite = Suite("Accuracy")
run = suite.run

N_DRAWS = 5
SMALL_SETS = ("breast_cancer_wisconsin", "image_segmentation", "mushroom", "splice")
NAIVE, SUPERVISED = "Unlabeled as negative", "All true labels"
# A fit has collapsed if it gives one class to nearly every test row.
COLLAPSED = 0.99


def logistic(X, y):
    with limit_threads(1):  # its thread pools get in each other's way
        return peers.newton().fit(X, y)


class Trial:
    """One split of a data set, and the supervised model whose posterior biases the labels."""

    def __init__(self, problem):
        self.problem, self.scaled = problem, problem.scaled()
        self.supervised = logistic(self.scaled.X, problem.y)
        self.posterior = self.supervised.predict_proba(self.scaled.X)[:, 1]

    def predictions(self, seed, labeling, *, prior_given=True):
        """Each method's test predictions after one draw of the labels."""
        problem, scaled = self.problem, self.scaled
        labels = label_positives(problem.y, LABELED_SHARE, random_state=seed, **labeling)
        options = {"prior": problem.prior} if prior_given else {}
        with warnings.catch_warnings():
            if not prior_given:
                warnings.filterwarnings("ignore", ".*prior", UserWarning)
            models = {name: classifier(name, **options).fit(problem.X, labels) for name in METHODS}
        return {
            **{name: model.predict(problem.X_test) for name, model in models.items()},
            NAIVE: logistic(scaled.X, labels).predict(scaled.X_test),
            SUPERVISED: self.supervised.predict(scaled.X_test),
        }


def mean_accuracy(draws, truths):
    return {
        name: 100 * np.mean([d[name] == y for d, y in zip(draws, truths, strict=True)])
        for name in draws[0]
    }


def adult_verdict(labeling, accuracy):
    """The target for a way of labeling, and whether it is met."""
    six = [accuracy[name] for name in METHODS]
    if labeling == "At random":
        met = min(accuracy["uPU"], accuracy["nnPU"]) >= 84.5 and min(six) >= 83.5
        return "uPU and nnPU 84.5, others 83.5", verdict(met)
    if labeling == "∝ posterior":
        return "each 83.0, best 84.5", verdict(min(six) >= 83 and max(six) >= 84.5)
    return "", ""


@suite.case
def adult():
    """Adult's own split, 30% of the training positives labeled, the true prior given, and the mean
    of five draws. The posterior and the last two columns come from scikit-learn's logistic
    regression. The two columns that govern labeling are age and years of education."""
    trial = Trial(problems.adult())
    by_posterior = {"mechanism": "posterior", "posterior": trial.posterior}
    labelings = {
        "At random": {},
        "∝ posterior": by_posterior,
        "∝ posterior¹⁰": {**by_posterior, "power": 10},
        "By two columns": {"mechanism": "columns", "columns": trial.problem.X[:, [0, 2]]},
        "Hardest first": {**by_posterior, "mechanism": "hardest"},
        "At random, prior not given": {},
    }
    lines = []
    for name, labeling in labelings.items():
        given = "not given" not in name
        draws = [trial.predictions(seed, labeling, prior_given=given) for seed in range(N_DRAWS)]
        accuracy = mean_accuracy(draws, [trial.problem.y_test] * N_DRAWS)
        figures = [f"{value:.2f}" for value in accuracy.values()]
        lines.append([name, *figures, *adult_verdict(name, accuracy)])
    header = ["Labeling", *METHODS, NAIVE, SUPERVISED, "Target", "Met"]
    yield Table(header, lines, "Test accuracy on Adult, in percent:")


@suite.case
def small_sets():
    """The same on four small UCI sets, with a new stratified 70/30 split for each of the five
    draws. A method has collapsed if, in any draw, it gives one class to 99% of the test rows."""
    lines = []
    for name in SMALL_SETS:
        X, y = problems.real(name)
        trials = []
        for seed in range(N_DRAWS):
            parts = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
            trials.append(Trial(Problem(*parts[::2], *parts[1::2])))
        for label, biased in {"At random": False, "∝ posterior": True}.items():
            draws = []
            for seed, trial in enumerate(trials):
                labeling = {"mechanism": "posterior", "posterior": trial.posterior}
                draws.append(trial.predictions(seed, labeling if biased else {}))
            accuracy = mean_accuracy(draws, [trial.problem.y_test for trial in trials])
            collapsed = [
                f"**{method}**"
                for method in METHODS
                if any(not 1 - COLLAPSED < draw[method].mean() < COLLAPSED for draw in draws)
            ]
            figures = [f"{value:.1f}" for value in accuracy.values()]
            lines.append([name, label, *figures, ", ".join(collapsed) or "none"])
    header = ["Data", "Labeling", *METHODS, NAIVE, SUPERVISED, "Collapsed"]
    yield Table(header, lines, "Test accuracy on the small sets, in percent:")


if __name__ == "__main__":
    suite.main()
