"""The rankings of the other PU libraries, by the methods of theirs that do best on tables."""

import warnings

from sklearn.tree import DecisionTreeClassifier

from plain import numbers
from tables import remembered


def pulearn_bagging(case):
    from pulearn import BaggingPuClassifier

    labels, tree = case.labels, DecisionTreeClassifier(max_features="sqrt")
    model = BaggingPuClassifier(
        tree, n_estimators=100, max_samples=int(labels.sum()), random_state=0
    )
    return model.fit(numbers(case.X), labels).oob_decision_function_[:, 1]


def toolbox_upu(case):
    """It needs a prior, and gets the true one. Its risk takes the whole table as unlabeled."""
    from pu_toolbox.estimators.risk.upu import UPUClassifier

    from methods import case_control

    X, model = numbers(case.X), UPUClassifier(case.truth.mean(), loss="logistic")
    return model.fit(*case_control(X, case.labels)).decision_function(X)


def toolbox_pusb(case):
    from pu_toolbox.estimators.bias_aware.pusb import PUSBClassifier

    X = numbers(case.X)
    return PUSBClassifier().fit(X, case.labels).decision_function(X)


LIBRARIES = {
    "pulearn bagging": pulearn_bagging,
    "pu-toolbox uPU": toolbox_upu,
    "pu-toolbox PUSB": toolbox_pusb,
}


@remembered
def library_precision(method, case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return case.precision(LIBRARIES[method](case))
