"""The six methods on Adult, each beside the same method elsewhere."""

import statistics
import warnings
from functools import partial

import numpy as np
from scipy.stats import sem

import harness
import peers
import problems
from harness import Row, Suite, faster, fastest, measure, within
from problems import LABELED_SHARE, METHODS, classifier, fit_without_prior
from pufast.datasets import label_positives

suite = Suite("The six methods on Adult")
run = suite.run

USUAL_DRAWS = 20
DRAWS = {"uPU": 100, "uPU, squared loss": 100}
# Eight runs of a short fit end within a tenth of a second, which one disturbance can cover.
TIMING = {"repeats": 200, "budget": 2}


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


def paired_accuracies(name, model, peer, problem, scaled):
    """Our accuracy and the peer's on each draw of the labels."""
    found = []
    with harness.limit_threads(peer.threads):
        for seed in range(DRAWS.get(name, USUAL_DRAWS)):
            labels = label_positives(problem.y, LABELED_SHARE, random_state=seed)
            ours = problem.accuracy(model.fit(problem.X, labels))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                fitted = peer_fits(scaled.X, labels, problem.prior)[name][peer.name]()
                found.append((ours, scaled.accuracy(fitted)))
    return np.transpose(found)


@suite.case
def beside_peers():
    """30% of the positives labeled at random and the prior given. Each side's time is its best in
    two seconds of runs. Accuracy is the mean of 20 draws of the labels, or of 100 for uPU, where
    both sides minimise nearly the same risk; pufast's must be no lower. In brackets are the paired
    difference in points and its standard error: within twice that, the two cannot be told apart.
    Every inner scikit-learn model that can be chosen uses newton-cholesky. The peers' nnPU gets a
    large step and few iterations, which on this data is far faster than its defaults; their PUSB
    gets the threshold at the prior's quantile, which it lacks. SAR-PU and PGPU, which no package
    offers, are in `benchmarks/peers.py`. The geometric mean is over the six default forms."""
    problem = problems.adult()
    scaled, rows = problem.scaled(), {}
    for name, calls in peer_fits(scaled.X, problem.labels, problem.prior).items():
        method, options = VARIANTS.get(name, (name, {}))
        model = classifier(method, prior=problem.prior, **options)
        ours = measure(partial(model.fit, problem.X, problem.labels), **TIMING)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            peer = fastest(calls, **TIMING)
        accuracy, theirs = paired_accuracies(name, model, peer, problem, scaled)
        gain = 100 * (accuracy - theirs)
        rows[name] = Row(
            *(name, ours.seconds, peer.label, peer.seconds, faster(5)),
            f"accuracy {accuracy.mean():.2%} ({gain.mean():+.3f} ± {sem(gain):.3f})",
            f"accuracy {theirs.mean():.2%}",
            sound=bool(gain.mean() >= 0),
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
    yield Row("PGPU, added memory", used.bytes, "a set limit", 300e6, within(1), answer, unit="B")


if __name__ == "__main__":
    suite.main()
