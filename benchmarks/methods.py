"""The six methods on Adult, each beside the same method elsewhere."""

import statistics
import warnings
from functools import partial

import numpy as np

import harness
import peers
import problems
from harness import Row, Suite, faster, fastest, measure, within
from problems import LABELED_SHARE, METHODS, classifier, fit_without_prior
from pufast.datasets import label_positives

suite = Suite("The six methods on Adult")
run = suite.run

N_DRAWS = 3


def case_control(X, labels):
    """The table for code that takes the unlabeled rows to be a sample of the whole population."""
    return np.vstack([X[labels == 1], X]), np.repeat([1, 0], [labels.sum(), len(X)])


def peer_fits(X, labels, prior):
    """For each method, the calls that fit it elsewhere."""
    import pulearn
    import torch
    from pu_toolbox.estimators.bias_aware.pusb import PUSBClassifier
    from pu_toolbox.estimators.classic.elkan_noto import ElkanNotoClassifier
    from pu_toolbox.estimators.risk.nnpu import NonNegativePUClassifier
    from pu_toolbox.estimators.risk.upu import UPUClassifier

    stacked = case_control(X, labels)
    adam = torch.optim.Adam([torch.zeros(1)], lr=0.05)
    minibatch = NonNegativePUClassifier(
        class_prior=prior, optimizer=adam, max_epochs=1, device="cpu", random_state=0
    )
    descent = pulearn.NNPUClassifier(prior, learning_rate=30, max_iter=100, random_state=0)
    weighted = ElkanNotoClassifier(peers.newton(), random_state=0)
    unweighted = pulearn.ElkanotoPuClassifier(peers.newton(), random_state=0)
    return {
        "WPU": {"pu-toolbox": partial(weighted.fit, X, labels)},
        "uPU": {"pu-toolbox": partial(UPUClassifier(prior, loss="logistic").fit, *stacked)},
        "nnPU": {
            "pu-toolbox": partial(minibatch.fit, *stacked),
            "pulearn": partial(descent.fit, *stacked),
        },
        "PUSB": {
            "pu-toolbox": lambda: peers.cut_at_prior(PUSBClassifier().fit(X, labels), X, prior)
        },
        "SAR-PU": {"EM on scikit-learn": partial(peers.sar_em, X, labels)},
        "PGPU": {"plain scikit-learn": partial(peers.pgpu, X, labels, prior)},
        "WPU, unweighted": {"pulearn": partial(unweighted.fit, X, labels)},
        "uPU, squared loss": {"pu-toolbox": partial(UPUClassifier(prior).fit, *stacked)},
    }


VARIANTS = {
    "WPU, unweighted": ("WPU", {"weighted": False}),
    "uPU, squared loss": ("uPU", {"loss": "squared"}),
}


@suite.case
def beside_peers():
    """30% of the positives labeled at random and the prior given. Accuracy is the mean of three
    draws, and pufast's must be no lower. Every inner scikit-learn model that can be chosen uses
    newton-cholesky. The peers' nnPU gets a large step and few iterations, which on this data is
    far faster than its defaults; their PUSB gets the threshold at the prior's quantile, which it
    lacks. SAR-PU and PGPU, which no package offers, are in `benchmarks/peers.py`. The geometric
    mean is over the six default forms."""
    problem = problems.adult()
    scaled, prior = problem.scaled(), problem.prior
    draws = [label_positives(problem.y, LABELED_SHARE, random_state=i) for i in range(N_DRAWS)]
    fits = [peer_fits(scaled.X, labels, prior) for labels in draws]
    rows = {}
    for name in fits[0]:
        method, options = VARIANTS.get(name, (name, {}))
        model = classifier(method, prior=prior, **options)
        ours = measure(partial(model.fit, problem.X, draws[0]))
        accuracy = np.mean([problem.accuracy(model.fit(problem.X, labels)) for labels in draws])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            peer = fastest(fits[0][name], budget=1)
            with harness.limit_threads(peer.threads):
                models = [peer.result, *(fit[name][peer.name]() for fit in fits[1:])]
            theirs = np.mean([scaled.accuracy(fitted) for fitted in models])
        rows[name] = Row(
            *(name, ours.seconds, peer.label, peer.seconds, faster(5)),
            *(f"accuracy {accuracy:.2%}", f"accuracy {theirs:.2%}"),
            sound=bool(accuracy >= theirs),
        )
        yield rows[name]
    yield Row(
        "Geometric mean of the six",
        statistics.geometric_mean(rows[name].ours for name in METHODS),
        "their peers",
        statistics.geometric_mean(rows[name].theirs for name in METHODS),
        faster(30),
    )


@suite.case
def beside_supervised():
    """All six in a row with the prior given, then each with no arguments, so that it estimates
    the prior, beside scikit-learn's logistic regression on all the true labels."""
    problem = problems.adult()
    scaled, X, labels = problem.scaled(), problem.X, problem.labels
    peer = fastest({"newton-cholesky": partial(peers.newton().fit, scaled.X, scaled.y)})
    ours = measure(lambda: [classifier(m, prior=problem.prior).fit(X, labels) for m in METHODS])
    accuracies = [problem.accuracy(model) for model in ours.result]
    yield Row(
        *("All six together", ours.seconds, f"10 fits by {peer.label}", 10 * peer.seconds),
        faster(1),
        f"accuracy {min(accuracies):.2%} to {max(accuracies):.2%}",
        scaled.describe(peer.result),
    )
    for method in METHODS:
        ours = measure(partial(fit_without_prior, method, X, labels), budget=1)
        answer = problem.describe(ours.result)
        yield Row(f"{method}, no arguments", ours.seconds, peer.label, peer.seconds, quality=answer)


def prepare_pgpu():
    X, y = problems.real("adult")
    labels = label_positives(y, LABELED_SHARE, random_state=0)
    return partial(classifier("PGPU", prior=y.mean()).fit, X, labels)


@suite.case
def pgpu_memory():
    """What a PGPU fit on all 48,842 rows adds to a new process."""
    X, y = problems.real("adult")
    used = harness.added_memory(prepare_pgpu)
    answer = f"training accuracy {np.mean(used.result.predict(X) == y):.2%}"
    yield Row("PGPU, added memory", used.bytes, "limit", 300e6, within(1), answer, unit="B")


if __name__ == "__main__":
    suite.main()
