"""What each kind of object shows through its public interface, as JSON, and how that is compared.

None of these changes its object. What needs more training is under "continued".
"""

import inspect
import warnings
from contextlib import contextmanager
from copy import deepcopy
from pkgutil import resolve_name

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

_TRAINING_TOLERANCE = 1e-3


@contextmanager
def quietly():
    """How well so few rows are fitted does not matter here."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _public(value):
    names = (name for name in dir(value) if not name.startswith("_"))
    return {n: getattr(value, n) for n in names if not callable(getattr(value, n))}


def plain(value):
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, pd.Series):
        return plain(value.to_dict())
    if hasattr(value, "__array__"):
        return plain(np.asarray(value).tolist())
    if not type(value).__module__.startswith("pufast."):
        return type(value).__name__
    if hasattr(value, "get_params"):
        return {"class": type(value).__name__, "params": plain(value.get_params(deep=False))}
    return plain(_public(value))


def differences(found, recorded, tolerance, where=""):
    """A line for each recorded value that is not found. A later release may show more."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, item in recorded.items():
            within = _TRAINING_TOLERANCE if key == "continued" else tolerance
            yield from differences(found.get(key, "(absent)"), item, within, f"{where}/{key}")
    elif isinstance(recorded, list) and isinstance(found, list) and len(found) == len(recorded):
        for at, pair in enumerate(zip(found, recorded, strict=True)):
            yield from differences(*pair, tolerance, f"{where}/{at}")
    elif found != recorded:
        floats = isinstance(found, float) and isinstance(recorded, float)
        if not (floats and np.isclose(found, recorded, tolerance, tolerance, equal_nan=True)):
            yield f"{where}: {found!r:.80}, but was {recorded!r:.80}"


def _attempt(method, *arguments, **keywords):
    try:
        return method(*arguments, **keywords)
    except ValueError:
        return "refused"


def answers(model, rows):
    X = rows.new
    calls = dict.fromkeys(("decision_function", "predict", "predict_proba"), (X,))
    calls |= dict.fromkeys(("hidden_positive_proba", "predict_propensity"), (X,))
    if hasattr(model, "classes_"):
        y = model.classes_[np.arange(X.shape[0]) % 2]
        calls |= {"score": (X, y), "threshold_for_recall": (X, y, 0.5, 0.6)}
    found = {n: _attempt(getattr(model, n), *calls[n]) for n in calls if hasattr(model, n)}
    if hasattr(model, "hidden_positive_proba"):
        found["hidden, given e"] = _attempt(model.hidden_positive_proba, X, propensity=0.3)
    return found


def unfitted(model, rows):
    return {"model": model}


def fitted(model, rows):
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    attributes = {name: getattr(model, name) for name in names if hasattr(model, name)}
    return {"model": model, "attributes": attributes, "answers": answers(model, rows)}


def with_attributes(model, rows):
    learned = model.predict_propensity(rows.new, attributes=rows.numbers[: len(rows.new), 2:])
    return fitted(model, rows) | {"propensity": learned}


def warm(model, rows):
    later = deepcopy(model).fit(rows.X, rows.y)
    continued = {"scores": later.decision_function(rows.new), "losses": later.loss_curve_}
    return fitted(model, rows) | {"continued": continued}


def routed(model, rows):
    return fitted(model, rows) | {"requests": model.get_metadata_routing().fit.requests}


def pipeline(model, rows):
    return {"last": model[-1], "answers": answers(model, rows)}


def search(model, rows):
    chosen = {"best": model.best_estimator_, "best_score": model.best_score_}
    return chosen | {"answers": answers(model, rows)}


def learner(model, rows):
    later, asked = deepcopy(model), []
    for _ in range(2):
        asked.append(later.ask(3))
        later.tell(asked[-1], rows.numbers[asked[-1], 0] > 0)
    continued = {"asked": asked, "latest": answers(later.estimator_, rows), "told": later.rows_}
    now = {"asks": deepcopy(model).ask(8), "latest": fitted(model.estimator_, rows)}
    return fitted(model, rows) | now | {"continued": continued}


def result(value, rows):
    number = float(value) if hasattr(value, "__float__") else None
    return {"fields": value, "number": number, "prints": bool(str(value))}


def scorer(score, rows):
    """Of a model whose coefficients are set, so that no solver has a part in it."""
    model = LogisticRegression()
    model.coef_, model.intercept_, model.classes_ = np.array([[2.0, -1, 0]]), -0.3, np.arange(2)
    weight = 1 + np.arange(len(rows.y)) % 3
    return {"plain": score(model, rows.X, rows.y), "weighted": score(model, rows.X, rows.y, weight)}


def objective(value, rows):
    y, z = rows.y[:24], rows.numbers[:24, 0]
    return {
        "fields": value,
        "derivatives": value(y, z),
        "metrics": [value.lightgbm_metric(y, z), value.xgboost_metric(y, z)],
        "probability": value.probability(z),
    }


def methods(bound, rows):
    y, z = rows.y[:24], rows.numbers[:24, 0]
    return {n: call(y, z) if n.endswith("metric") else call(rows.new) for n, call in bound.items()}


def references(named, rows):
    return {name: value is resolve_name(name) for name, value in named.items()}


def step(criterion, rows):
    """One training step of a loss, which moves its running state."""
    import torch

    z, other = torch.tensor(rows.numbers[:32, 0], requires_grad=True), rows.numbers[:32, 1:]
    extras = {"labeling_scores": other[:, 0] - 1, "gap": np.tanh(other[:, 0] - 1)}
    extras |= {"attributes": other, "propensity_scores": torch.tensor(other[:, 1])}
    taken = inspect.signature(criterion.forward).parameters
    value = criterion(z, rows.y[:32], **{name: extras[name] for name in extras if name in taken})
    return {"value": value.item(), "gradient": torch.autograd.grad(value, z)[0]}


def loss(criterion, rows):
    later = deepcopy(criterion)
    return {"state": criterion.state_dict(), "steps": [step(later, rows), step(later, rows)]}


def sampler(batches, rows):
    shown = {"labeled_share": batches.labeled_share, "batch_size": batches.batch_size}
    return shown | {"length": len(batches), "next epoch": list(deepcopy(batches))}
