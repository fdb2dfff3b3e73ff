"""The experiments of the survey of instance-dependent PU learning by Gong and others."""

import numpy as np
from scipy.special import ndtr
from scipy.stats import qmc
from sklearn.model_selection import StratifiedKFold

import problems
import pufast
from accuracy import Trial
from harness import ROOT, Suite, Table, verdict
from problems import METHODS, Problem
from pufast.datasets import label_positives, make_two_gaussians

suite = Suite("The survey of instance-dependent PU learning")
run = suite.run

CLASSIFIERS = {name: getattr(pufast, title) for name, title in METHODS.items()}
CLASSIFIERS["Auto"] = pufast.AutoPUClassifier
SHARES = (0.2, 0.3, 0.4)
# Table 5's mean accuracies at each share, in the order WPU, uPU, nnPU, PUSB, SAR-PU, PGPU.
PUBLISHED = {
    "adult": (
        (80.44, 81.71, 80.22, 82.57, 82.64, 82.93),
        (80.13, 82.41, 80.05, 82.14, 82.93, 82.76),
        (80.01, 82.04, 80.74, 82.91, 82.53, 82.79),
    ),
    "breast_cancer_wisconsin": (
        (84.51, 86.06, 84.80, 86.38, 86.42, 87.00),
        (84.23, 85.85, 84.45, 86.94, 86.75, 87.13),
        (84.10, 86.33, 84.33, 87.49, 87.12, 87.34),
    ),
    "image_segmentation": (
        (75.22, 76.85, 76.05, 78.53, 78.44, 78.77),
        (71.80, 73.51, 72.67, 78.26, 78.32, 78.51),
        (64.77, 65.19, 66.41, 78.49, 78.17, 78.51),
    ),
    "mushroom": (
        (78.13, 79.67, 79.01, 80.07, 80.42, 80.39),
        (78.98, 79.32, 78.96, 80.17, 80.69, 81.03),
        (78.13, 79.14, 78.91, 80.69, 80.76, 80.89),
    ),
    "splice": (
        (56.72, 57.12, 57.12, 58.18, 58.90, 57.32),
        (56.72, 57.71, 56.83, 58.63, 58.31, 58.11),
        (55.74, 56.33, 56.03, 59.09, 58.48, 58.53),
    ),
}
TABLE_4 = {  # positives and negatives
    "adult": (23520, 25322),
    "breast_cancer_wisconsin": (143, 540),
    "image_segmentation": (1024, 1286),
    "mushroom": (3916, 4208),
    "splice": (1478, 1712),
}
BAYES = 100 * ndtr(1)


def spread(values, digits=1):
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def five_folds(X, y):
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    return (Trial(Problem(X[train], y[train], X[test], y[test])) for train, test in folds)


def fit_all(X, labels, prior):
    return {
        name: classifier(prior=prior, random_state=0).fit(X, labels)
        for name, classifier in CLASSIFIERS.items()
    }


@suite.case
def table_5():
    """Five stratified folds. In each, logistic regression on the true training labels stands for
    the survey's Bayes classifier, and positives are labeled in proportion to its posterior. Every
    method is linear, has its defaults and is given the true prior; nothing is tuned. The survey's
    class counts are not those of the public files, so its problems may be other ones: the
    positives here are an income over 50K; malignant; sky, grass or foliage; poisonous; and no
    splice junction. Categories are one-hot, and incomplete breast cancer rows and ambiguous
    sequences are dropped."""
    lines, counts = [], []
    for data, published in PUBLISHED.items():
        X, y = problems.real(data)
        ours = f"{y.sum():,} and {len(y) - y.sum():,}"
        counts.append([data, ours, "{:,} and {:,}".format(*TABLE_4[data])])
        accuracy, ceiling = np.empty((len(SHARES), len(CLASSIFIERS), 5)), []
        for fold, trial in enumerate(five_folds(X, y)):
            problem, labeling = trial.problem, {"mechanism": "posterior", "random_state": fold}
            ceiling.append(100 * trial.scaled.accuracy(trial.supervised))
            for at, share in enumerate(SHARES):
                labels = label_positives(problem.y, share, posterior=trial.posterior, **labeling)
                models = fit_all(problem.X, labels, problem.prior).values()
                accuracy[at, :, fold] = [100 * problem.accuracy(model) for model in models]
        for share, ours, theirs in zip(SHARES, accuracy, published, strict=True):
            cells = [f"{spread(a)} ({t:.1f})" for a, t in zip(ours, theirs, strict=False)]
            met = verdict(ours.mean(axis=1).max() > max(theirs))
            lines.append([data, f"{share:.0%}", *cells, spread(ours[-1]), spread(ceiling), met])
    header = [
        "Data",
        "Labeled",
        *CLASSIFIERS,
        "All true labels",
        "Our best beats the survey's best",
    ]
    caption = (
        "Test accuracy in percent ± standard deviation, with the survey's Table 5 in brackets:"
    )
    yield Table(header, lines, caption)
    yield Table(["Data", "Our files", "The survey's Table 4"], counts, "Positives and negatives:")


def draw(X, y, labels, models, accuracy):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.6, 4.9), layout="constrained")
    panels = figure.subplots(2, 4, sharex=True, sharey=True).ravel()
    grid = np.stack(np.meshgrid(*[np.linspace(-4, 4, 40)] * 2), axis=-1)
    panels[0].scatter(*X[labels == 0].T, s=4, c="0.7", lw=0, label="unlabeled")
    panels[0].scatter(*X[labels == 1].T, s=4, c="tab:orange", lw=0, label="labeled")
    panels[0].set_title("What the methods see", fontsize=10)
    panels[0].legend(loc="lower left", fontsize=8, markerscale=2, handletextpad=0)
    for axes, (name, model) in zip(panels[1:], models.items(), strict=True):
        axes.scatter(*X.T, s=4, c=np.where(y, "tab:orange", "tab:blue"), lw=0, alpha=0.6)
        scores = model.decision_function(grid.reshape(-1, 2)).reshape(grid.shape[:2])
        axes.contour(*grid.transpose(2, 0, 1), scores, [0], colors="black", linewidths=1.5)
        axes.axvline(0, color="black", linestyle=":", linewidth=1)
        axes.set_title(f"{name}: {accuracy[name]:.1f}%", fontsize=10)
    panels[0].set(xlim=(-4, 4), ylim=(-4, 4), xticks=[], yticks=[])
    figure.supxlabel(
        "Colours: true classes. Solid: the learned boundary, with its accuracy on new rows. "
        f"Dotted: the best possible, {BAYES:.1f}%.",
        fontsize=10,
    )
    figure.savefig(ROOT / "docs" / "img" / "two-gaussians.png", dpi=90)


@suite.case
def two_gaussians():
    """1,000 rows from unit Gaussians at (1, 0) and (-1, 0), with 40% of the positives labeled and
    the prior given. The survey says only that those far from the boundary are the likelier to be,
    so two strengths of that bias are run, 20 draws each, and scored on 262,144 quasi-random rows,
    which leave no luck in the figures shown. It reports 99.7% for PGPU and 100% for PUSB, but no
    classifier can beat Φ(1) = 84.1% on this distribution. The target is the best method within 1.5
    points of that. The case also draws [the first draw](img/two-gaussians.png)."""
    noise, mean = qmc.MultivariateNormalQMC([0, 0], seed=0).random(2**17), np.array([1, 0])
    X_test, y_test = np.vstack([noise - mean, noise + mean]), np.repeat([0, 1], len(noise))
    lines = []
    for title, power in {"∝ posterior": 1, "∝ posterior¹⁰": 10}.items():
        draws = []
        for seed in range(20):
            X, y, posterior = make_two_gaussians(return_posterior=True, random_state=seed)
            labeling = {"mechanism": "posterior", "posterior": posterior, "power": power}
            labels = label_positives(y, 0.4, random_state=seed, **labeling)
            models, problem = fit_all(X, labels, 0.5), Problem(X, y, X_test, y_test)
            draws.append({name: 100 * problem.accuracy(model) for name, model in models.items()})
            if (seed, power) == (0, 1):
                draw(X, y, labels, models, draws[0])
        accuracy = np.array([list(each.values()) for each in draws]).T
        met = verdict(accuracy.mean(axis=1).max() >= BAYES - 1.5)
        lines.append([title, *map(spread, accuracy), f"{BAYES:.1f}", met])
    header = ["Labeling", *CLASSIFIERS, "Best possible", "Our best is within 1.5 points of it"]
    yield Table(
        header, lines, "Two Gaussians: accuracy in percent ± the draws' standard deviation:"
    )


if __name__ == "__main__":
    suite.main()
