"""Active learning: the published table on MNIST, and a linear model on Adult."""

import copy
import sys
from collections import defaultdict

import numpy as np
from sklearn.decomposition import PCA

import problems
from harness import Suite, Table, data_folder, verdict
from pufast import NNPUClassifier
from pufast.active import ActiveLearner
from pufast.datasets import label_positives
from pufast.pnu import PNUClassifier
from survey import spread

suite = Suite("Active learning")
run = suite.run

NONE, N_SEEDS, N_DRAWS = "No questions", 3, 5
# The poster's name for each strategy, and its mean accuracy and standard deviation.
PUBLISHED = {
    NONE: ("nnPU", 95.91, 0.75),
    "random": ("RS", 96.32, 0.98),
    "least-confidence": ("LC", 97.27, 1.17),
    "uncertainty-density": ("UD", 97.21, 1.16),
    "variance": ("VM", 95.46, 0.95),
    "window-variance": ("WVM", 95.66, 1.09),
    "largest-loss": ("Baseline", 95.93, 0.86),
}
N_POSITIVE, N_UNLABELED, N_COMPONENTS = 1000, 20_000, 50


def question(start, strategy, truth, rounds, size):
    """A copy of the warmed-up learner, after ``rounds`` fits that each follow ``size`` answers."""
    learner = copy.copy(start)
    for _ in range(rounds):
        rows = [] if strategy == NONE else learner.set_params(strategy=strategy).ask(size)
        learner.tell(rows, truth[rows])
    return learner


def found(learner):
    return 100 * learner.answers_.mean() if len(learner.answers_) else None


def percent(shares):
    return "" if None in shares else f"{np.mean(shares):.0f}%"


def digits(data, seed):
    """The warmed-up learner, its rows' true classes, and the test rows."""
    from torch import nn

    from pufast.torch import NeuralPUClassifier

    def network():
        layers = nn.Linear(N_COMPONENTS, 256), nn.ReLU(), nn.Linear(256, 64), nn.ReLU()
        return nn.Sequential(*layers, nn.Linear(64, 1))

    rng, even = np.random.default_rng(seed), data["y_train"] % 2 == 0
    positives = rng.choice(np.flatnonzero(even), N_POSITIVE, replace=False)
    rows = np.append(positives, rng.choice(len(even), N_UNLABELED, replace=False))
    X, X_test = (
        x.reshape(-1, 784) / np.float32(255) for x in (data["x_train"][rows], data["x_test"])
    )
    components = PCA(N_COMPONENTS, svd_solver="covariance_eigh").fit(X)
    model = NeuralPUClassifier(
        network=network,
        prior=even.mean(),
        scenario="case-control",
        loss="sigmoid",
        standardize=False,
        max_iter=1,
        early_stopping=False,
        warm_start=True,
    )
    learner = ActiveLearner(estimator=model, warm_up=10, random_state=seed)
    learner.fit(components.transform(X), np.arange(len(rows)) < N_POSITIVE)
    return learner, even[rows], components.transform(X_test)


@suite.case
def mnist_queries():
    """The table of Han, Chen and Xu's poster on active PU learning. The poster gives neither its
    classes, its network, its sample sizes nor its number of questions, so compare the gains rather
    than the levels. A gain is the points of accuracy above asking no questions. The poster's names
    for the strategies are in brackets. Here even digits are positive, with 1,000 of them labeled
    and 20,000 of the 60,000 images as unlabeled rows (case-control, prior given). A network with
    hidden layers of 256 and 64 units reads the first 50 principal components, and is trained by
    nnPU with the sigmoid loss. Ten epochs of warm-up are followed by ten that each start with 50
    answers, as in the poster's best schedule, and by five more. Unlike the poster, the negative
    answers are used too. Figures are the mean and standard deviation over three seeds, on the
    10,000 test images."""
    data = dict(np.load(data_folder("mnist") / "mnist.npz"))
    accuracy, positives = defaultdict(list), defaultdict(list)
    for seed in range(N_SEEDS):
        start, truth, X_test = digits(data, seed)
        for strategy in PUBLISHED:
            learner = question(question(start, strategy, truth, 10, 50), NONE, truth, 5, 0)
            called = learner.estimator_.predict(X_test)
            accuracy[strategy].append(100 * np.mean(called == (data["y_test"] % 2 == 0)))
            positives[strategy].append(found(learner))
        print(f"  seed {seed + 1} of {N_SEEDS}", file=sys.stderr)
    lines = []
    for strategy, (name, mean, deviation) in PUBLISHED.items():
        ours, gains = accuracy[strategy], ["", ""]
        if strategy != NONE:
            gains = spread(np.subtract(ours, accuracy[NONE])), f"{mean - PUBLISHED[NONE][1]:.1f}"
        figures = spread(ours), f"{mean:.1f} ± {deviation:.1f}", verdict(np.mean(ours) >= mean)
        lines.append([f"{strategy} ({name})", *figures, *gains, percent(positives[strategy])])
    header = [
        "Strategy",
        "Ours",
        "Published",
        "At least the published figure",
        "Our gain",
        "Published gain",
        "Answers that were positive",
    ]
    yield Table(
        header, lines, "MNIST after 500 questions, test accuracy in percent:", judged="Ours"
    )


@suite.case
def adult_queries():
    """Linear nnPU on Adult's own split, with 1% of the training positives (78 rows) labeled at
    random and the prior given; ten rounds of 30 questions, and five draws of the labels. The last
    column takes the same answers for random samples of their classes: it adds the positives to the
    labeled rows, and gives the negatives to `PNUClassifier` as `known_negative`."""
    problem, results = problems.adult(), defaultdict(list)
    options = {"prior": problem.prior, "random_state": 0}
    for seed in range(N_DRAWS):
        labels = label_positives(problem.y, 0.01, random_state=seed)
        start = ActiveLearner(estimator=NNPUClassifier(**options), warm_up=5, random_state=seed)
        start.fit(problem.X, labels)
        for strategy in PUBLISHED:
            learner = question(start, strategy, problem.y, 10 * (strategy != NONE), 30)
            told = np.isin(np.arange(len(labels)), learner.rows_)
            naive = PNUClassifier(**options)
            naive.fit(problem.X, labels | told & problem.y, known_negative=told & (problem.y == 0))
            figures = (100 * problem.accuracy(model) for model in (learner.estimator_, naive))
            results[strategy].append((*figures, found(learner)))
    lines = []
    for strategy, draws in results.items():
        ours, naive, positives = zip(*draws, strict=True)
        lines.append(
            [strategy, spread(ours), percent(positives), spread(naive) * (strategy != NONE)]
        )
    header = [
        "Strategy",
        "Accuracy",
        "Answers that were positive",
        "If the answers are taken as random",
    ]
    yield Table(header, lines, "Adult after 300 questions, test accuracy in percent:")


if __name__ == "__main__":
    suite.main()
