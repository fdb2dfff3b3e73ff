"""Accuracy with model="trees" on Adult, under each way of labeling."""

import numpy as np

import problems
import pufast
from accuracy import NAIVE, SUPERVISED, Trial
from harness import Suite, Table, verdict
from problems import LABELED_SHARE, METHODS, classifier
from pufast.datasets import label_positives

suite = Suite("Boosted trees")
run = suite.run

TARGET = 86.3
N_DRAWS = 3


def lightgbm(X, y):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbosity=-1, n_jobs=1, random_state=0).fit(X, y)


def labelings(problem):
    by_posterior = {"mechanism": "posterior", "posterior": Trial(problem).posterior}
    return {
        "At random": {},
        "∝ posterior": by_posterior,
        "∝ posterior¹⁰": {**by_posterior, "power": 10},
        "By two columns": {"mechanism": "columns", "columns": problem.X[:, [0, 2]]},
        "Hardest first": {**by_posterior, "mechanism": "hardest"},
    }


def percent(problem, models):
    return 100 * np.mean([problem.accuracy(model) for model in models])


@suite.case
def automatic():
    """Adult's own split, one-hot, with 30% of the training positives labeled and the true prior
    given. A line with a target is the mean of three draws of the labels, and the others are one
    draw. The posterior comes from scikit-learn's logistic regression, and the two columns that
    govern labeling are age and years of education. The baselines are LightGBM with its defaults."""
    problem, lines = problems.adult(), []
    supervised = [lightgbm(problem.X, problem.y)]
    for name, labeling in labelings(problem).items():
        targeted, autos, naive = name in ("At random", "∝ posterior"), [], []
        for seed in range(N_DRAWS if targeted else 1):
            labels = label_positives(problem.y, LABELED_SHARE, random_state=seed, **labeling)
            model = pufast.AutoPUClassifier(model="trees", prior=problem.prior, random_state=0)
            autos.append(model.fit(problem.X, labels))
            naive.append(lightgbm(problem.X, labels))
        chosen = ", ".join(sorted({model.mechanism_ for model in autos}))
        figures = [percent(problem, models) for models in (autos, naive, supervised)]
        target = [f"at least {TARGET}", verdict(figures[0] >= TARGET)] if targeted else ["", ""]
        lines.append([name, chosen, *(f"{value:.2f}" for value in figures), *target])
    header = ["Labeling", "AutoPU chose", "AutoPU", NAIVE, SUPERVISED, "Target", "Met"]
    yield Table(header, lines, "Test accuracy on Adult with trees, in percent:", judged="AutoPU")


@suite.case
def six_methods():
    """The same, on the first draw of the labels."""
    problem, lines = problems.adult(), []
    for name, labeling in labelings(problem).items():
        labels = label_positives(problem.y, LABELED_SHARE, random_state=0, **labeling)
        models = [classifier(method, model="trees", prior=problem.prior) for method in METHODS]
        figures = [percent(problem, [model.fit(problem.X, labels)]) for model in models]
        lines.append([name, *(f"{value:.2f}" for value in figures)])
    yield Table(
        ["Labeling", *METHODS], lines, "Test accuracy of the six methods with trees, in percent:"
    )


if __name__ == "__main__":
    suite.main()
