"""Accuracy with model="trees" on Adult, under each way of labeling."""

import numpy as np

import problems
import pufast
from accuracy import NAIVE, SUPERVISED, Trial
from harness import Suite, Table
from problems import LABELED_SHARE, METHODS, classifier
from pufast.datasets import label_positives

suite = Suite("Boosted trees")
run = suite.run

TARGET = 86.3
N_DRAWS = 4


def lightgbm(X, y):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbosity=-1, n_jobs=1, random_state=0).fit(X, y)


@suite.case
def adult():
    """Adult's own split, one-hot, with 30% of the training positives labeled and the true prior
    given. AutoPU's figure is the mean of four draws of the labels where it has a target; every
    other figure is from the first draw. The posterior comes from scikit-learn's logistic
    regression, and the two columns that govern labeling are age and years of education. The last
    two columns are LightGBM with its defaults."""
    problem = problems.adult()
    by_posterior = {"mechanism": "posterior", "posterior": Trial(problem).posterior}
    labelings = {
        "At random": {},
        "∝ posterior": by_posterior,
        "∝ posterior¹⁰": {**by_posterior, "power": 10},
        "By two columns": {"mechanism": "columns", "columns": problem.X[:, [0, 2]]},
        "Hardest first": {**by_posterior, "mechanism": "hardest"},
    }
    options = {"model": "trees", "prior": problem.prior}
    supervised, lines = lightgbm(problem.X, problem.y), []
    for name, labeling in labelings.items():
        targeted = name in ("At random", "∝ posterior")
        draws = [
            label_positives(problem.y, LABELED_SHARE, random_state=seed, **labeling)
            for seed in range(N_DRAWS if targeted else 1)
        ]
        autos = [
            pufast.AutoPUClassifier(random_state=0, **options).fit(problem.X, labels)
            for labels in draws
        ]
        auto = 100 * np.mean([problem.accuracy(model) for model in autos])
        chosen = ", ".join(sorted({model.mechanism_ for model in autos}))
        others = [classifier(method, **options).fit(problem.X, draws[0]) for method in METHODS]
        others += [lightgbm(problem.X, draws[0]), supervised]
        figures = [f"{100 * problem.accuracy(model):.2f}" for model in others]
        verdict = [f"AutoPU {TARGET}", "yes" if auto >= TARGET else "**no**"]
        lines.append([name, f"{auto:.2f}", chosen, *figures, *(verdict if targeted else ["", ""])])
    header = ["Labeling", "AutoPU", "It chose", *METHODS, NAIVE, SUPERVISED, "Target", "Met"]
    yield Table(header, lines, "Test accuracy on Adult with trees, in percent:")


if __name__ == "__main__":
    suite.main()
