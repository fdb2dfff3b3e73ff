"""The other published methods, beside the six, AutoPUClassifier and other packages' versions."""

import warnings
from collections import defaultdict

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import problems
from accuracy import SMALL_SETS, SUPERVISED
from harness import Suite, Table, limit_threads
from problems import LABELED_SHARE
from pufast import classic, pnu, smi
from pufast.datasets import label_positives, make_two_gaussians
from survey import fit_all, five_folds, spread

suite = Suite("The other methods")
run = suite.run

SETS = ("adult", *SMALL_SETS)


def our_fits(X, labels, known, prior):
    """Each row's name, and its fitted model."""
    yield from ((f"{name} (prior)", model) for name, model in fit_all(X, labels, prior).items())
    for name, model in {
        "Weighted logistic": classic.WeightedLogisticClassifier(),
        "Weighted logistic (prior)": classic.WeightedLogisticClassifier(prior=prior),
        "Biased SVM": classic.BiasedSVMClassifier(),
        "Two-step, spies": classic.TwoStepClassifier(),
        "Two-step, Rocchio": classic.TwoStepClassifier(method="rocchio"),
        "Bagging": classic.BaggingPUClassifier(),
        "Bagging of trees": classic.BaggingPUClassifier(estimator=DecisionTreeClassifier()),
        "Centroid (prior)": classic.CentroidClassifier(prior=prior),
        "PU-AUC (prior)": pnu.AUCClassifier(prior=prior),
    }.items():
        yield name, model.set_params(random_state=0).fit(X, labels)
    for name, model in {
        "PNU (negatives)": pnu.PNUClassifier(),
        "PNU (negatives, prior)": pnu.PNUClassifier(prior=prior),
        "PNU-AUC (negatives, prior)": pnu.AUCClassifier(prior=prior),
    }.items():
        yield name, model.set_params(random_state=0).fit(X, labels, known_negative=known)


def peer_fits(X, labels, known, prior, eta):
    import pulearn
    from pu_toolbox.estimators.bias_aware.lbe import LBEClassifier
    from pu_toolbox.estimators.risk.ldce import LDCEClassifier
    from pu_toolbox.estimators.risk.pnu import PNUClassifier

    options = {"n_estimators": 50, "max_samples": int(labels.sum()), "oob_score": False}
    bagging = pulearn.BaggingPuClassifier(DecisionTreeClassifier(), random_state=0, **options)
    yield "pulearn: bagging of trees", bagging.fit(X, labels)
    if X.shape[1] < 20:
        centroid = LDCEClassifier(1 - labels.mean() / prior, random_state=0)
        yield "pu-toolbox: centroid (prior)", centroid.fit(X, labels)
    yield "pu-toolbox: LBE (prior)", LBEClassifier().fit(X, labels, class_prior=prior)
    marked = (labels + known) > 0  # it takes its unlabeled rows for the whole population
    stacked = np.vstack([X[marked], X]), np.r_[(labels - known)[marked], np.zeros(len(X), int)]
    yield "pu-toolbox: PNU (negatives, prior)", PNUClassifier(prior, eta=eta).fit(*stacked)


def figures(model, problem):
    X = problem.X_test
    decides = hasattr(model, "decision_function")
    scores = model.decision_function(X) if decides else model.predict_proba(X)[:, 1]
    return 100 * problem.accuracy(model), 100 * roc_auc_score(problem.y_test, scores)


def one_fold(trial, seed):
    problem, scaled = trial.problem, trial.scaled
    labels = label_positives(problem.y, LABELED_SHARE, random_state=seed)
    share = min(LABELED_SHARE, labels.sum() / (1 - problem.y).sum())
    known = label_positives(1 - problem.y, share, random_state=seed)
    ours = dict(our_fits(problem.X, labels, known, problem.prior))
    found = {name: figures(model, problem) for name, model in ours.items()}
    with warnings.catch_warnings(), limit_threads(1):
        warnings.simplefilter("ignore")
        eta = ours["PNU (negatives, prior)"].eta_
        for name, model in peer_fits(scaled.X, labels, known, problem.prior, eta):
            found[name] = figures(model, scaled)
    return found | {SUPERVISED: figures(trial.supervised, scaled)}


@suite.case
def other_methods():
    """The survey's data and five folds, with 30% of the training positives labeled at random.
    Models are linear unless they are trees, and have their defaults. "Prior" marks a method that
    was given the true one. "Negatives" marks one that was also given as many random negatives as
    positives, up to 30% of them. Our LBE is the SAR-PU row. Other packages get scaled columns,
    pulearn gets our bags' size and number, and pu-toolbox's PNU gets the eta that ours chose.
    Its centroid method takes ten seconds a fit on 19 columns, and is not run on the wider sets.
    Its LBE uses the prior only as a start, so nothing keeps its two factors from swapping roles."""
    results = defaultdict(lambda: {data: [] for data in SETS})
    for data in SETS:
        for seed, trial in enumerate(five_folds(*problems.real(data))):
            for name, pair in one_fold(trial, seed).items():
                results[name][data].append(pair)
    for at, title in enumerate(("Test accuracy", "Test AUC")):
        lines = [
            [
                name,
                *(
                    spread([pair[at] for pair in pairs]) if pairs else ""
                    for pairs in by_data.values()
                ),
            ]
            for name, by_data in sorted(results.items(), key=lambda item: item[0] == SUPERVISED)
        ]
        caption = f"{title} in percent ± the folds' standard deviation:"
        yield Table(["Method", *SETS], lines, caption)


@suite.case
def mutual_information():
    """Two Gaussians in five columns, 2,000 rows, a prior of 0.3 that is given, 30% of the positives
    labeled at random, and 20 draws. The true SMI comes from the known posterior. The test has 99
    permutations. At a separation of 0 it should reject in 5% of the draws, so that row has 200."""
    lines = []
    for separation in (0.0, 0.25, 0.5, 1.0, 2.0, 4.0):
        problem = {"n_features": 5, "prior": 0.3, "separation": separation}
        posterior = make_two_gaussians(10**6, return_posterior=True, random_state=0, **problem)[2]
        estimates, rejected, first = [], [], []
        for seed in range(20 if separation else 200):
            X, y = make_two_gaussians(2000, random_state=seed, **problem)
            labels = label_positives(y, LABELED_SHARE, random_state=seed)
            test = smi.independence_test(X, labels, n_permutations=99, random_state=seed)
            rejected.append(test.p_value <= 0.05)
            if seed < 20:
                estimates.append(smi.estimate_smi(X, labels, prior=0.3, random_state=seed))
                first.append(smi.rank_features(X, labels, prior=0.3, random_state=seed).columns[0])
        ranked = f"{np.mean(np.equal(first, 0)):.0%}" if separation else ""
        truth = f"{posterior.var() / (2 * 0.3 * 0.7):.3f}"
        lines.append(
            [f"{separation:g}", truth, spread(estimates, 3), f"{np.mean(rejected):.1%}", ranked]
        )
    header = [
        "Separation",
        "True SMI",
        "Estimate",
        "Independence rejected at 5%",
        "Right column first",
    ]
    yield Table(header, lines, "Squared-loss mutual information (SMI) ± standard deviation:")


if __name__ == "__main__":
    suite.main()
