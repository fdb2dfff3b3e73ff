"""How each pickled object is made, through the public interface alone.

A released fixture is compared with a new object of the same recipe. So add recipes, but never
rename, remove or change one. Optional libraries are imported only when a recipe is followed.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import pufast
from pufast import classic, diagnostics, metrics, pnu, smi
from pufast.active import ActiveLearner
from pufast.boosting import PUObjective
from pufast.density_ratio import KLIEP, KMM, ULSIF
from released import interface, outputs, tables


def _fit(model, rows):
    return model.fit(rows.X, rows.y)


@dataclass(frozen=True)
class Recipe:
    new: Callable
    """From the rows to the object, before any fit."""
    show: Callable
    fit: Callable | None = None
    form: str = "array"
    labeling: str | None = None
    needs: tuple[str, ...] = ()
    """The optional libraries that it takes to make the object."""
    suffix: str = ".pickle"
    tolerance: float = 1e-9
    used: bool = False
    """Whether it is pickled after use, with whatever it has cached."""
    repeats: bool = True
    """Whether a second fit gives what the first gave."""

    def rows(self, drawn):
        return tables.rows(drawn, self.form, self.labeling)

    def trained(self, value, rows):
        with outputs.quietly():
            return self.fit(value, rows)

    def make(self, rows):
        with outputs.quietly():
            value = self.new(rows)
        return self.trained(value, rows) if self.fit else value

    def outputs(self, value, rows):
        with outputs.quietly():
            return outputs.plain(self.show(value, rows))


# Classifiers

_CLASSIFIERS = {
    "auto": pufast.AutoPUClassifier,
    "nnpu": pufast.NNPUClassifier,
    "pgpu": pufast.PGPUClassifier,
    "pusb": pufast.PUSBClassifier,
    "sarpu": pufast.SARPUClassifier,
    "upu": pufast.UPUClassifier,
    "wpu": pufast.WPUClassifier,
    "auc": pnu.AUCClassifier,
    "pnu": pnu.PNUClassifier,
    "bagging": classic.BaggingPUClassifier,
    "biased-svm": classic.BiasedSVMClassifier,
    "centroid": classic.CentroidClassifier,
    "two-step": classic.TwoStepClassifier,
    "weighted-logistic": classic.WeightedLogisticClassifier,
}
_WITHOUT_TREES = ("auc", "bagging", "biased-svm", "centroid")
_FEW = {"n_components": 6}
_SMALL = {"rbf": _FEW, "trees": {"max_iter": 6}, "bagging": {"n_estimators": 5}}


def _model(name, **arguments):
    small = _SMALL.get(arguments.get("model"), {}) | _SMALL.get(name, {})
    return _CLASSIFIERS[name](**{"prior": 0.5, "cv": 3, "random_state": 0} | small | arguments)


def _with_negatives(model, rows):
    return model.fit(rows.X, rows.y, known_negative=(rows.numbers[:, 0] < -0.5) & (rows.y == 0))


def _with_propensity(model, rows):
    return model.fit(rows.X, rows.y, propensity=0.5)


def _with_labels(*labels):
    return lambda model, rows: model.fit(rows.X, np.array(labels)[rows.y])


def classifier(name, form="array", labeling=None, fit=_fit, **arguments):
    return Recipe(
        lambda rows: _model(name, **deepcopy(arguments)),
        outputs.fitted,
        _with_negatives if name in ("auc", "pnu") else fit,
        form,
        labeling,
        ("lightgbm",) * (arguments.get("model") == "trees"),
    )


def _used(recipe):
    return replace(recipe, used=True)


_EACH_MODEL = {
    f"{name}-{model}": classifier(name, model=model)
    for name in _CLASSIFIERS
    for model in ("linear", "rbf", "trees")
    if model != "trees" or name not in _WITHOUT_TREES
}
_ENCODING = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["town"]), (StandardScaler(), ["a", "c"])),
    LogisticRegression(),
)
_OUTSIDE = {
    f"{name}-estimator": classifier(name, estimator=LogisticRegression())
    for name in ("wpu", "pgpu", "bagging", "two-step")
} | {
    "wpu-estimator-named": classifier("wpu", "named", estimator=LogisticRegression()),
    "wpu-estimator-frame": classifier("wpu", "frame", estimator=_ENCODING),
    "wpu-estimator-calibrated": classifier("wpu", "gaps", estimator=LinearSVC()),
    "bagging-estimator-named": classifier(
        "bagging", "named", estimator=DecisionTreeClassifier(max_depth=2)
    ),
}
_VARIANTS = {
    "wpu-estimated-prior": classifier("wpu", prior="auto"),
    "wpu-rescaled": classifier(
        "wpu", "named", fit=_with_labels("unknown", "case"), weighted=False, pos_label="case"
    ),
    "wpu-case-control": classifier("wpu", weighted=False, scenario="case-control"),
    "upu-clocks": classifier("upu", "clocks", loss="sigmoid"),
    "upu-frame": classifier("upu", "frame", loss="squared"),
    "upu-frame-used": _used(classifier("upu", "frame")),
    "upu-rbf-sparse": classifier("upu", "sparse", model="rbf"),
    "upu-given-estimate": Recipe(
        lambda rows: _model("upu", prior=pufast.estimate_prior(rows.X, rows.y, random_state=0)),
        outputs.fitted,
        _fit,
        repeats=False,
    ),
    "nnpu-rbf-frame-used": _used(classifier("nnpu", "frame", model="rbf", scenario="case-control")),
    "nnpu-trees-frame": classifier("nnpu", "frame", "random", model="trees"),
    "nnpu-joblib": replace(classifier("nnpu", "frame", model="rbf"), suffix=".joblib"),
    "pusb-flags": classifier("pusb", "sparse", fit=_with_labels(False, True)),
    "pusb-ratio": classifier("pusb", model="rbf", method="density-ratio"),
    "sarpu-chosen-columns": classifier("sarpu", model="rbf", propensity_features=slice(2, None)),
    "sarpu-given": classifier("sarpu", fit=_with_propensity),
    "sarpu-trees-frame": classifier("sarpu", "frame", "attributes", model="trees"),
    "pgpu-own-kmm": classifier(
        "pgpu", kmm=KMM(**_FEW), cv=StratifiedKFold(3, shuffle=True, random_state=0)
    ),
    "pnu-energy": classifier("pnu", prior="energy"),
    "bagging-no-prior": classifier("bagging", prior="auto"),
    "weighted-logistic-frame": classifier("weighted-logistic", "frame", prior="auto"),
    "auto-random": classifier("auto", "frame", "random"),
    "auto-gap": classifier("auto", "array", "gap", cv=5),
    "auto-attributes": classifier("auto", "frame", "attributes"),
    "auto-rbf-attributes": classifier("auto", "named", "attributes", model="rbf"),
    "auto-trees-gap": classifier("auto", "frame", "gap", model="trees", cv=5),
    "auto-trees-attributes": classifier("auto", "frame", "attributes", model="trees"),
}


# Density ratios


def _to_positives(model, rows):
    return model.fit(rows.X, rows.X[rows.y == 1])


def ratio(cls, form="array", fit=_to_positives, **arguments):
    return Recipe(lambda rows: cls(random_state=0, **arguments), outputs.fitted, fit, form)


_RATIOS = {
    "ulsif": ratio(ULSIF, "named", **_FEW),
    "kliep": ratio(KLIEP, **_FEW),
    "kliep-sparse": ratio(KLIEP, "sparse", **_FEW),
    "kmm": ratio(KMM, B=2.0, **_FEW),
    "kmm-exact": ratio(KMM, solver="exact"),
}


# Networks


def _network():
    from torch import manual_seed, nn, random

    with random.fork_rng([]):
        manual_seed(0)
        return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))


def _neural(own_network=False, **arguments):
    small = {"prior": 0.5, "max_iter": 1, "cv": 2, "learning_rate": 0.02, "random_state": 0}
    network = _network() if own_network else None
    return pufast.torch.NeuralPUClassifier(network=network, n_jobs=1, **small | arguments)


def _with_attributes(model, rows):
    return model.fit(rows.X, rows.y, attributes=rows.numbers[:, 2:])


def neural(form="array", fit=_fit, show=outputs.fitted, suffix=".pickle", **arguments):
    return Recipe(
        lambda rows: _neural(**arguments),
        show,
        fit,
        form,
        needs=("torch",),
        suffix=suffix,
        tolerance=1e-5 if "own_network" in arguments else 1e-9,  # that one has single precision
        repeats="warm_start" not in arguments,
    )


def loss(name, *arguments, **keywords):
    def new(rows):
        criterion = getattr(pufast.torch, name)(*arguments, labeled_share=0.25, **keywords)
        outputs.step(criterion, rows)
        return criterion

    return Recipe(new, outputs.loss, needs=("torch",), tolerance=1e-6)


def _sampler(rows):
    batches = pufast.torch.PUBatchSampler(rows.y, 32, random_state=0)
    list(batches)
    return batches


_METHODS = ("wpu", "upu", "nnpu", "pusb", "sarpu", "pgpu", "adaptive")
_WARM = {"show": outputs.warm, "warm_start": True}
_NETWORKS = {
    **{f"neural-{method}": neural(method=method) for method in _METHODS},
    **{
        f"neural-{m}-torch-save": neural(method=m, own_network=True, suffix=".pt") for m in _METHODS
    },
    "neural-frame": neural("frame", loss="squared"),
    "neural-attributes": neural(
        fit=_with_attributes, show=outputs.with_attributes, method="adaptive"
    ),
    "neural-given-propensity": neural(fit=_with_propensity, method="sarpu"),
    "neural-warm": neural(**_WARM),
    "neural-warm-adaptive": neural(method="adaptive", own_network=True, suffix=".pt", **_WARM),
    "loss-adaptive": loss("AdaptiveLoss", 0.5, n_attributes=2, l1=0.01),
    "loss-nnpu": loss("NNPULoss", 0.5, beta=0.1, discount=0.5),
    "loss-nnpu-torch-save": replace(loss("NNPULoss", 0.5, momentum=0.9), suffix=".pt"),
    "loss-pgpu": loss("PGPULoss", -0.3),
    "loss-pusb": loss("PUSBLoss", 0.5),
    "loss-sarpu": loss("SARPULoss", 0.5),
    "loss-upu": loss("UPULoss", 0.5, loss="sigmoid", scenario="case-control"),
    "loss-wpu": loss("WPULoss", 0.5),
    "sampler": Recipe(_sampler, outputs.sampler, needs=("torch",)),
}


# Active learners


def _halfway(learner, rows):
    learner.fit(rows.X, rows.y)
    asked = learner.ask(3)
    return learner.tell(asked, [*(rows.numbers[asked[:2], 0] > 0), None])


def active(estimator, form="array", needs=(), **arguments):
    def new(rows):
        return ActiveLearner(estimator=estimator(), random_state=0, **arguments)

    return Recipe(new, outputs.learner, _halfway, form, needs=needs)


_UPU = partial(_model, "upu")
_LEARNERS = {
    "active": active(partial(_model, "nnpu")),
    "active-variance": active(_UPU, strategy="variance", warm_up=2),
    "active-window": active(_UPU, strategy="window-variance", window=2),
    "active-density": active(_UPU, strategy="uncertainty-density"),
    "active-random": active(_UPU, strategy="random"),
    "active-sarpu": active(partial(_model, "sarpu"), strategy="largest-loss"),
    "active-frame": active(_UPU, "frame"),
    "active-neural": active(partial(_neural, warm_start=True), needs=("torch",)),
}


# Fits through Dask. The attributes with an entry for each row stay lazy, and hold their plans.


def _spread(X):
    import dask.array
    import dask.dataframe

    if isinstance(X, pd.DataFrame):
        return dask.dataframe.from_pandas(X, 2)
    return dask.array.from_array(X, tables.SHORT // 2, asarray=not scipy.sparse.issparse(X))


def _on_dask(model, rows):
    return pufast.dask.fit(model, _spread(rows.X), rows.y)


def _on_dask_weighted(model, rows):
    y, weight = _spread(rows.y).rechunk(60), _spread(1.0 + rows.y)
    return pufast.dask.fit(model, _spread(rows.X), y, weight)


def _ratio_on_dask(model, rows):
    return pufast.dask.fit(model, _spread(rows.X), rows.X[rows.y == 1])


_DASK = {
    "dask-nnpu": classifier("nnpu", "frame", fit=_on_dask),
    "dask-pgpu": classifier("pgpu", "gaps", fit=_on_dask_weighted, kmm=KMM(**_FEW)),
    "dask-pgpu-frame": classifier("pgpu", "frame", fit=_on_dask, kmm=False),
    "dask-pgpu-rbf-sparse": classifier("pgpu", "sparse", fit=_on_dask, model="rbf", kmm=False),
    "dask-kmm": ratio(KMM, fit=_ratio_on_dask, **_FEW),
    "dask-ulsif": ratio(ULSIF, fit=_ratio_on_dask, **_FEW),
}


# Everything else


def result(function, form="array", **arguments):
    def new(rows):
        return function(rows.X, rows.y, **arguments)

    return Recipe(new, outputs.result, form=form)


def _search(rows):
    scoring = metrics.make_scorer("roc_auc", prior=0.5)
    return GridSearchCV(_model("upu"), {"alpha": [0.01, 1.0]}, scoring=scoring, cv=2)


def _routed(rows):
    with config_context(enable_metadata_routing=True):
        return _model("upu").set_fit_request(sample_weight="importance")


def _methods(rows):
    model, objective = _fit(_model("sarpu"), rows), PUObjective(0.5)
    names = "predict", "predict_proba", "decision_function", "hidden_positive_proba"
    bound = {name: getattr(model, name) for name in (*names, "predict_propensity")}
    bound["ratio"] = _to_positives(ULSIF(random_state=0, **_FEW), rows).predict
    return bound | {n: getattr(objective, n) for n in ("lightgbm_metric", "xgboost_metric")}


def references(modules, needs=()):
    """Functions and classes themselves, as a partial or a grid of parameters would hold them."""

    def new(rows):
        names = (f"{module}.{name}" for module in modules for name in resolve_name(module).__all__)
        return {name: resolve_name(name) for name in names if callable(resolve_name(name))}

    return Recipe(new, outputs.references, needs=needs)


def given(function, show, *arguments, **keywords):
    return Recipe(lambda rows: function(*arguments, **keywords), show)


_WITH_PRIOR = ("accuracy", "average_precision", "f1", "precision", "roc_auc")
_SEED = {"random_state": 0}
_OTHERS = {
    "pipeline": Recipe(
        lambda rows: make_pipeline(StandardScaler(), _model("nnpu")), outputs.pipeline, _fit
    ),
    "routed": Recipe(_routed, outputs.routed, _fit),
    "grid-search": Recipe(_search, outputs.search, _fit),
    "prior-estimate": result(pufast.estimate_prior, **_SEED),
    "prior-sweep": result(partial(diagnostics.sweep_prior, _model("upu")), priors=[0.4, 0.6]),
    "labeling-check": replace(
        result(diagnostics.check_random_labeling, "named", prior=0.5, model="linear", **_SEED),
        labeling="attributes",
    ),
    "feature-ranking": result(smi.rank_features, "frame", prior=0.5, **_SEED),
    "independence-test": result(smi.independence_test, n_permutations=19, **_FEW, **_SEED),
    **{
        f"scorer-{m}": given(metrics.make_scorer, outputs.scorer, m, prior=0.5) for m in _WITH_PRIOR
    },
    "scorer-recall": given(metrics.make_scorer, outputs.scorer, "recall", pos_label=0),
    "scorer-lee_liu": given(
        metrics.make_scorer, outputs.scorer, "lee_liu", scenario="case-control"
    ),
    "objective-likelihood": given(PUObjective, outputs.objective, 0.5),
    "objective-upu": given(PUObjective, outputs.objective, 0.5, method="upu"),
    "objective-nnpu": given(
        PUObjective, outputs.objective, 0.5, method="nnpu", scenario="case-control"
    ),
    "bound-methods": Recipe(_methods, outputs.methods),
    "references": references([m for m in interface.MODULES if m not in interface.OPTIONAL]),
    **{f"references-{n}": references([module], (n,)) for module, n in interface.OPTIONAL.items()},
}

_FITTED = _EACH_MODEL | _OUTSIDE | _VARIANTS | _RATIOS | _NETWORKS | _LEARNERS
RECIPES = _FITTED | {name: replace(each, needs=("dask",)) for name, each in _DASK.items()} | _OTHERS

# Each unfitted fixture, and the recipe that it is the first half of.
UNFITTED = {f"unfitted-{name}": f"{name}-linear" for name in _CLASSIFIERS} | {
    f"unfitted-{name}": name for name in ("ulsif", "kliep", "kmm", "active", "neural-nnpu")
}
RECIPES |= {n: replace(RECIPES[of], fit=None, show=outputs.unfitted) for n, of in UNFITTED.items()}
