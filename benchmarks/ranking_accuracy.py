"""Accuracy on the real tables with the prior given, where a wrong classifier would show."""

import warnings

import joblib
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import problems
from boosted import labelings
from harness import CORES, Suite, Table, limit_threads, verdict
from plain import numbers
from pufast import AutoPUClassifier, NNPUClassifier, SARPUClassifier
from pufast.datasets import label_positives
from tables import DRAWS, EARLIER, LABELINGS, TABLES, cases, remembered, table

suite = Suite("Classifying, with the prior given")
run = suite.run

NNPU, AUTO, SARPU = "nnPU, linear", "AutoPU, linear", "SAR-PU, linear"
ENSEMBLE, SUPERVISED = "AutoPU, ensemble", "Logistic regression on all the true labels"
MODELS = {
    NNPU: NNPUClassifier(),
    AUTO: AutoPUClassifier(),
    SARPU: SARPUClassifier(),
    ENSEMBLE: AutoPUClassifier(model="ensemble"),
}
ALLOWED = 3.0


def split(size):
    return slice(cut := int(0.7 * size)), slice(cut, None)


@remembered
def supervised(name):
    (X, truth), (train, test) = table(name), split(len(table(name)[1]))
    X = numbers(X)
    model = LogisticRegression(max_iter=1000).fit(X[train], truth[train])
    return 100 * model.score(X[test], truth[test])


def one_case(case, methods=tuple(MODELS)):
    train, test = split(len(case.truth))
    record = vars(case) | {SUPERVISED: supervised(case.table)}
    with limit_threads(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in methods:
            if name != SARPU or case.labeling == LABELINGS[0]:
                model = MODELS[name].set_params(prior=case.truth[train].mean(), random_state=0)
                model.fit(case.X.iloc[train], case.labels[train])
                record[name] = 100 * np.mean(model.predict(case.X.iloc[test]) == case.truth[test])
    return record


@suite.case
def classes_of_tables():
    """The twelve tables and the seven development sets, with 30% of the positives labeled. Models
    are fitted on 70% of the rows and tested on the rest. A figure is the mean of three draws.
    SAR-PU is fitted only under random labeling."""
    jobs = map(joblib.delayed(one_case), cases(TABLES + EARLIER, shares=[0.3]))
    results = pd.DataFrame(joblib.Parallel(CORES)(jobs))
    means = results.groupby(["table", "labeling"])[[*MODELS, SUPERVISED]].mean()
    each = means.groupby("labeling").mean().loc[list(LABELINGS)]
    lines = [
        [name, *("" if np.isnan(x) else f"{x:.1f}" for x in [*row, row.mean(skipna=False)])]
        for name, row in each.items()
    ]
    yield Table(["Method", *LABELINGS, "Mean"], lines, "Test accuracy, in percent:")

    lines = []
    for name in (AUTO, SARPU):
        lead = (means[name] - means[NNPU]).dropna()
        worst = "`{}`, {}".format(*lead.idxmin()).lower()
        target = f"at least -{ALLOWED:g}", verdict(lead.min() >= -ALLOWED)
        lines.append([f"{name}, minus nnPU at worst: {worst}", f"{lead.min():+.1f}", *target])
    lead = means[ENSEMBLE] - means[SUPERVISED]
    work, worst = f"{ENSEMBLE}, minus supervised", "`{}`, {}".format(*lead.idxmin()).lower()
    lines.append([f"{work} on average", f"{lead.mean():+.1f}", "above 0", verdict(lead.mean() > 0)])
    lines.append([f"{work} at worst: {worst}", f"{lead.min():+.1f}", "", ""])
    yield Table(["Measure", "Points", "Target", "Met"], lines, "Differences in test accuracy:")


@suite.case
def classes_of_adult():
    """AutoPU with the ensemble on Adult's own split, one-hot, with 30% of the positives labeled.
    A figure is the mean of three draws. The posterior is that of logistic regression, and the two
    columns are age and years of education."""
    problem, lines = problems.adult(), []
    model = AutoPUClassifier(model="ensemble", prior=problem.prior, random_state=0)
    for name, labeling in labelings(problem).items():
        draws = (label_positives(problem.y, 0.3, random_state=s, **labeling) for s in DRAWS)
        figure = 100 * np.mean([problem.accuracy(model.fit(problem.X, y)) for y in draws])
        target = ["at least 86", verdict(figure >= 86)] if name in LABELINGS[:2] else ["", ""]
        lines.append([name, f"{figure:.2f}", *target])
    yield Table(["Labeling", "Accuracy", "Target", "Met"], lines, "Test accuracy on Adult:")


if __name__ == "__main__":
    suite.main()
