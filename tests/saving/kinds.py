"""One small model of each kind that can be saved, and what it answers."""

import warnings
from dataclasses import fields, is_dataclass
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import expit
from sklearn import model_selection as splitters
from sklearn.base import BaseEstimator

import pufast
from pufast import classic, pnu
from pufast._cli import main
from pufast._data.stored import OrAbsent, Record
from pufast._saving.container import unframe
from pufast._saving.migrations import current_version
from pufast._saving.registry import REGISTRY
from pufast._saving.values import Reader
from pufast.density_ratio import KLIEP, KMM, ULSIF

FIXTURES = Path(__file__).parent / "fixtures"
CURRENT = FIXTURES / f"v{current_version()}"


def table(size, seed):
    """Plain lists, from which `as_form` makes every form of X."""
    rng = np.random.default_rng(seed)
    numbers = (rng.normal(size=(3, size)) * (rng.random((3, size)) < 0.8)).round(3)
    town = rng.choice(["Århus", "Bern", "007", None], size, p=[0.4, 0.3, 0.2, 0.1])
    day = np.datetime64("2020-01-01") + rng.integers(900, size=size).astype("timedelta64[D]")
    columns = *numbers.tolist(), town.tolist(), day.astype(str).tolist()
    return dict(zip(("a", "b", "c", "town", "day"), columns, strict=True))


def as_form(columns, form):
    frame = pd.DataFrame(columns)
    if form == "frame":
        return frame.assign(day=pd.to_datetime(frame.day), b=frame.b.mask(frame.b > 1))
    numbers = frame[["a", "b", "c"]]
    if form == "clocks":
        moment = pd.to_datetime(frame.day) + pd.to_timedelta((frame.a * 1000).round(), "min")
        return numbers.assign(
            zoned=moment.dt.tz_localize("Etc/GMT-2"),
            time=moment.dt.time,
            wait=pd.to_timedelta((frame.b * 10).round(), "h"),
            blank=None,
        )
    if form == "text":
        mood = np.where(frame.a > 0, "late again!", "送货很快")
        return numbers.assign(note=frame.town + " " + mood + " " + frame.day, town=frame.town)
    if form == "sparse":
        return scipy.sparse.csr_matrix(numbers.to_numpy())
    return numbers if form == "named" else numbers.to_numpy()


def training(form, size=240, labeling="random"):
    columns, rng = table(size, 0), np.random.default_rng(1)
    z = 4 * np.array(columns["a"]) - 2 * np.array(columns["b"])
    z += 4 * (np.array(columns["town"]) == "Bern") - 1.2
    by_column = 0.9 * expit(4 * np.array(columns["c"]))
    e = {"random": 0.5, "attributes": by_column, "gap": 0.9 * expit(z - 4)}[labeling]
    return as_form(columns, form), (rng.random(size) < expit(z) * e).astype(int)


def _classifier(cls, form, size=240, labeling="random", labels=None, fit=None, **arguments):
    X, y = training(form, size, labeling)
    small = _SMALL.get(arguments.get("model"), {})
    model = cls(**{"prior": 0.5, "random_state": 0} | small | arguments)
    with patch("pufast._models.ensemble.model.TREES", 8):
        return model.fit(X, y if labels is None else np.array(labels)[y], **fit or {})


def _ratio(cls, form, **arguments):
    X, y = training(form, 60)
    return cls(random_state=0, **arguments).fit(X, X[y == 1])


def many_labels(form, names=("first", "rare", "other"), **arguments):
    """The second label has too few rows to be fitted."""
    (X, y), rows = training(form), np.arange(240)
    Y = np.column_stack([y, rows < 2, (np.array(table(240, 0)["c"]) > 0.5) & (rows % 2 > 0)])
    model = pufast.MultiLabelPUClassifier(random_state=0, **arguments)
    with patch("pufast._models.ensemble.model.TREES", 8), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(X, Y if names is None else pd.DataFrame(Y, columns=list(names)))


def _kind(build, cls, form, **options):
    return form, partial(build, cls, form, **options)


classifier, ratio = partial(_kind, _classifier), partial(_kind, _ratio)
_FEW = {"n_components": 6}
_SMALL = {"rbf": _FEW, "trees": {"max_iter": 8}}
_rows, _labels = training("array")
_NEGATIVES = {"known_negative": (_rows[:, 0] < -0.5) & (_labels == 0)}
KINDS = {
    "wpu-linear": classifier(pufast.WPUClassifier, "array", prior="auto"),
    "wpu-rescaled": classifier(
        pufast.WPUClassifier, "named", weighted=False, labels=["unknown", "case"], pos_label="case"
    ),
    "wpu-case-control": classifier(
        pufast.WPUClassifier, "array", weighted=False, scenario="case-control"
    ),
    "upu-clocks": classifier(pufast.UPUClassifier, "clocks", loss="sigmoid"),
    "upu-frame": classifier(pufast.UPUClassifier, "frame", loss="squared"),
    "upu-rbf-sparse": classifier(pufast.UPUClassifier, "sparse", model="rbf"),
    "nnpu-rbf-frame": classifier(
        pufast.NNPUClassifier, "frame", model="rbf", scenario="case-control"
    ),
    "pusb-linear": classifier(
        pufast.PUSBClassifier, "sparse", labels=[False, True], random_state=np.random.default_rng(0)
    ),
    "pusb-ratio": classifier(pufast.PUSBClassifier, "array", model="rbf", method="density-ratio"),
    "sarpu-learned": classifier(
        pufast.SARPUClassifier, "array", model="rbf", propensity_features=slice(2, None)
    ),
    "sarpu-given": classifier(
        pufast.SARPUClassifier,
        "array",
        fit={"propensity": 0.5},
        random_state=np.random.RandomState(0),
    ),
    "pgpu-linear": classifier(
        pufast.PGPUClassifier,
        "array",
        kmm=KMM(**_FEW),
        cv=splitters.StratifiedKFold(3, shuffle=True, random_state=0),
    ),
    "auto-random": classifier(pufast.AutoPUClassifier, "array"),
    "auto-gap": classifier(pufast.AutoPUClassifier, "array", size=1500, labeling="gap"),
    "auto-attributes": classifier(
        pufast.AutoPUClassifier, "frame", size=1500, labeling="attributes"
    ),
    "auto-rbf": classifier(
        pufast.AutoPUClassifier, "named", size=1500, labeling="attributes", model="rbf"
    ),
    "nnpu-trees": classifier(pufast.NNPUClassifier, "frame", size=1500, model="trees"),
    "sarpu-trees": classifier(pufast.SARPUClassifier, "sparse", model="trees"),
    "auto-trees": classifier(
        pufast.AutoPUClassifier, "frame", size=1500, labeling="gap", model="trees"
    ),
    "upu-forest": classifier(pufast.UPUClassifier, "frame", model="forest"),
    "wpu-ensemble": classifier(pufast.WPUClassifier, "sparse", model="ensemble", prior="auto"),
    "sarpu-ensemble": classifier(
        pufast.SARPUClassifier, "named", model="ensemble", propensity_features=["c"]
    ),
    "auto-ensemble": classifier(
        pufast.AutoPUClassifier, "frame", size=1500, labeling="attributes", model="ensemble"
    ),
    "upu-settings": classifier(
        pufast.UPUClassifier, "array", model="forest", model_params={"n_estimators": 8}
    ),
    "upu-missing": classifier(pufast.UPUClassifier, "frame", missing=[0, "007"]),
    "upu-text": classifier(pufast.UPUClassifier, "text", text=["note"]),
    "auto-ensemble-text": classifier(pufast.AutoPUClassifier, "text", model="ensemble"),
    "pnu": classifier(pnu.PNUClassifier, "array", fit=_NEGATIVES, prior="energy"),
    "auc": classifier(pnu.AUCClassifier, "array", fit=_NEGATIVES),
    "bagging": classifier(classic.BaggingPUClassifier, "array", prior="auto", n_estimators=5),
    "biased-svm": classifier(classic.BiasedSVMClassifier, "sparse"),
    "weighted-logistic": classifier(classic.WeightedLogisticClassifier, "frame", prior="auto"),
    "centroid": classifier(classic.CentroidClassifier, "array"),
    "two-step": classifier(classic.TwoStepClassifier, "named", prior="auto"),
    "multi-label-named": (
        "frame",
        partial(
            many_labels,
            "frame",
            estimator=pufast.UPUClassifier(loss="squared"),
            background="unlabeled",
            prior={"first": 0.5, "other": 0.3},
        ),
    ),
    "multi-label-positions": ("array", partial(many_labels, "array", None, prior=[0.5, 0.1, 0.3])),
    "ulsif": ratio(ULSIF, "named", **_FEW),
    "kliep": ratio(KLIEP, "sparse", **_FEW),
    "kmm": ratio(KMM, "array", **_FEW),
    "kmm-exact": ratio(KMM, "array", solver="exact"),
}


@cache
def fitted(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # how well so few rows are fitted does not matter here
        return KINDS[kind][1]()


def answers(model, X):
    """Every result that the model gives for these rows."""
    calls = dict.fromkeys(("decision_function", "predict", "predict_proba"), (X,))
    if getattr(model, "solver", None) == "exact":
        calls.clear()
    if getattr(model, "calibrated_", False) and not model._propensity_given:
        calls |= {"hidden_positive_proba": (X,), "predict_propensity": (X,)}
    if isinstance(model, pufast.MultiLabelPUClassifier):
        calls["hidden_positive_proba"] = (X,)
    elif hasattr(model, "classes_"):
        calls["score"] = X, model.classes_[np.arange(X.shape[0]) % 2]
    found = {name: getattr(model, name)(*calls[name]) for name in calls if hasattr(model, name)}
    shown = "feature_importances_", "coef_", "intercept_", "weights_", "classes_", "prior_"
    found |= {name: getattr(model, name, None) for name in shown}
    return {name: np.asarray(value) for name, value in found.items() if value is not None}


def same(first, second):
    """Whether two values have the same types and the same bits, all the way down."""
    if type(first) is not type(second):
        return False
    if isinstance(first, np.random.RandomState):
        return same(first.get_state(), second.get_state())
    if isinstance(first, np.random.Generator):
        return same(first.bit_generator.state, second.bit_generator.state)
    if isinstance(first, BaseEstimator) or hasattr(first, "get_n_splits"):
        return same(vars(first), vars(second))
    if is_dataclass(first):
        return all(same(getattr(first, f.name), getattr(second, f.name)) for f in fields(first))
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(same(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    if scipy.sparse.issparse(first):
        return same(first.toarray(), second.toarray())
    if isinstance(first, np.ndarray):
        content = (lambda a: a.tolist()) if first.dtype == object else (lambda a: a.tobytes())
        alike = (first.dtype, first.shape) == (second.dtype, second.shape)
        return alike and same(content(first), content(second))
    return repr(first) == repr(second)


def schema():
    """Each tag's fields. A question mark follows one that may be absent."""
    return {
        tag: sorted(name + "?" * isinstance(rule, OrAbsent) for name, rule in entry.fields.items())
        for tag, entry in REGISTRY.items()
    }


def predicted(folder, out):
    """What the command line makes of the model and the table in a folder."""
    assert (
        main(["predict", str(folder / "model.pufast"), str(folder / "new.csv"), "--out", out]) == 0
    )
    return pd.read_csv(out)


def opened(path):
    """A file's JSON, and its arrays' bytes."""
    with open(path, "rb") as file:
        return unframe(file, current_version())[1:]


def record_of(kind):
    document, data = opened(CURRENT / f"{kind}.pufast")
    return Reader(data).whole(document["model"])


def records_in(value):
    if isinstance(value, Record):
        yield value
        value = list(value.fields.values())
    for item in value if isinstance(value, list | tuple) else ():
        yield from records_in(item)
