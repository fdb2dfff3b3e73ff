"""Whether the promised recall is reached, and hidden_positive_proba sums to the hidden count."""

import numpy as np
from scipy.special import expit
from scipy.stats import beta, binom

import pufast
from harness import Suite, Table, verdict
from pufast._classifiers.answers import safe_rank

suite = Suite("Promised recall and hidden counts")
run = suite.run

DRAWS, TABLES, ROWS = 500, 20, 10_000
SLOPES = np.array([2.0, -1.5, 1.0, 0.0])
POSTERIORS = {
    "logistic": lambda X: expit(X @ SLOPES - 1),
    "ring": lambda X: 0.02 + 0.93 * expit(4 * (1 - (X[:, :2] ** 2).sum(axis=1))),
    "steps": lambda X: np.where(X[:, 0] > 0.3, np.where(X[:, 1] > 0, 0.9, 0.5), 0.03),
}
PROPENSITIES = {
    "at random": lambda X, f: np.full(len(f), 0.3),
    "by a column": lambda X, f: expit(1.5 * X[:, 3] - 1),
    "∝ posterior": lambda X, f: 0.5 * f,
}
# The recall, the confidence, and the held-out labeled rows.
PROMISES = ((0.9, 0.95, 29), (0.9, 0.95, 300), (0.8, 0.9, 100), (0.99, 0.95, 1000), (0.5, 0.5, 50))


def draw(rng, size, posterior, labeling="at random", *, rounded=False):
    """Rows, their true classes, their labels and their propensities."""
    X = rng.normal(size=(size, 4))
    X = np.round(X / 2) * 2 if rounded else X
    f = POSTERIORS[posterior](X)
    y, e = rng.random(size) < f, PROPENSITIES[labeling](X, f)
    return X, y, y & (rng.random(size) < e), e


@suite.case
def recall_promise():
    """uPU is fitted to 2,000 generated rows. Each of 500 draws takes new labeled rows, asks
    `threshold_for_recall`, and measures the recall on all the positives among 400,000 further rows.
    The rate in theory is what the Beta distribution gives without ties. A rate counts as met unless
    it is below the confidence by more than chance allows (a one-sided binomial test at 1%). The
    last setting breaks the assumption, to show what biased labeling does to the promise."""
    settings = {
        "Logistic posterior": ("logistic", "at random", False, "linear"),
        "Ring, rbf model": ("ring", "at random", False, "rbf"),
        "Steps, wrong model": ("steps", "at random", False, "linear"),
        "Tied scores": ("logistic", "at random", True, "linear"),
        "Labeled ∝ posterior": ("logistic", "∝ posterior", False, "linear"),
    }
    lines = []
    for seed, (name, (posterior, labeling, rounded, kind)) in enumerate(settings.items()):
        rng = np.random.default_rng(seed)
        X, y, s, _ = draw(rng, 2000, posterior, labeling, rounded=rounded)
        model = pufast.UPUClassifier(prior=y.mean(), model=kind, random_state=0).fit(X, s)
        X, y, s, e = draw(rng, 400_000, posterior, labeling, rounded=rounded)
        positives, scores = X[y], np.sort(model.decision_function(X[y]))
        promised = labeling == "at random"
        for recall, confidence, count in PROMISES if promised else PROMISES[1:2]:
            held = rng.choice(positives, (DRAWS, count), p=e[y] / e[y].sum())
            cuts = [
                model.threshold_for_recall(rows, np.ones(count, bool), recall, confidence)
                for rows in held
            ]
            reached = 1 - np.searchsorted(scores, cuts) / len(scores)
            kept, rank = int((reached >= recall).sum()), safe_rank(count, recall, confidence)
            met = verdict(binom.cdf(kept, DRAWS, confidence) > 0.01)
            shares = recall, confidence, kept / DRAWS, beta.sf(recall, count + 1 - rank, rank)
            figures = [f"{share:.1%}" for share in (*shares, reached.mean())]
            lines.append([name, f"{count:,}", *figures, met if promised else "not promised"])
    header = [
        "Data",
        "Labeled rows",
        "Promised recall",
        "Confidence",
        "Draws that reach it",
        "Rate in theory",
        "Mean recall",
        "Met",
    ]
    yield Table(header, lines, "How often the promised recall is reached:")


def count_error(name, posterior, labeling, scenario, seed):
    """The relative error of the count on a new table, by a model fitted with the true prior."""
    rng = np.random.default_rng(seed)
    (X, y, s, e), new = (draw(rng, ROWS, posterior, labeling) for _ in range(2))
    options = {"prior": y.mean(), "scenario": scenario, "random_state": 0}
    if posterior != "logistic":
        options |= {"model": "rbf", "n_components": 64}
    unlabeled = ~new[2]
    if scenario == "case-control":
        others, _, marked, chance = draw(rng, ROWS, posterior, labeling)
        X, e = np.vstack([X, others[marked]]), np.append(e, chance[marked])
        s, unlabeled = np.arange(len(X)) >= ROWS, slice(None)
    known = name == "SAR-PU, propensity given"
    model = getattr(pufast, METHODS[name])(**options)
    model.fit(X, s, **{"propensity": e} if known else {})
    given = {"propensity": new[3][unlabeled]} if known and scenario == "censoring" else {}
    return (
        model.hidden_positive_proba(new[0][unlabeled], **given).sum() / new[1][unlabeled].sum() - 1
    )


METHODS = {
    "WPU": "WPUClassifier",
    "uPU": "UPUClassifier",
    "nnPU": "NNPUClassifier",
    "SAR-PU": "SARPUClassifier",
    "SAR-PU, propensity given": "SARPUClassifier",
    "Auto": "AutoPUClassifier",
}


@suite.case
def hidden_count():
    """Each model is fitted to 10,000 generated rows with the true prior: linear for the logistic
    posterior, and rbf on 64 centres for the others. `hidden_positive_proba` is summed over the
    unlabeled rows of a new table of that size, and compared with the true number of positives
    among them. Each cell is the mean error and its standard deviation over 20 tables. WPU, uPU and
    nnPU assume random labeling, so the rows with another labeling break their assumption."""
    settings = [(posterior, "at random", "censoring") for posterior in POSTERIORS]
    settings += [("logistic", "at random", "case-control")]
    settings += [("logistic", labeling, "censoring") for labeling in ("by a column", "∝ posterior")]
    lines = []
    for setting in settings:
        errors = [[count_error(name, *setting, seed) for seed in range(TABLES)] for name in METHODS]
        lines.append(
            [*setting, *(f"{100 * np.mean(e):+.1f} ± {100 * np.std(e):.1f}" for e in errors)]
        )
    header = ["Posterior", "Labeling", "Scenario", *METHODS]
    yield Table(header, lines, "Error of the summed `hidden_positive_proba`, in percent:")


if __name__ == "__main__":
    suite.main()
