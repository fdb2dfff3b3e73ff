"""Thirty tree species, whose labels are positive-unlabeled by nature."""

import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import peers
from harness import Suite, Table, data_folder, limit_threads, verdict
from pufast import AutoPUClassifier

suite = Suite("Labels that are PU by nature")
run = suite.run


def our_models():
    return {
        f'`AutoPUClassifier(model="{model}")`': AutoPUClassifier(
            model=model, scenario="case-control", random_state=0
        )
        for model in ("linear", "rbf", "trees")
    }


def peer_models(labels, prior):
    import pulearn
    from pu_toolbox.estimators.bias_aware.pusb import PUSBClassifier
    from pu_toolbox.estimators.risk.upu import UPUClassifier

    bags = {"n_estimators": 100, "max_samples": int(labels.sum()), "oob_score": False}
    boosted = HistGradientBoostingClassifier(max_depth=3, random_state=0)
    return {
        "pulearn Elkan-Noto, logistic": pulearn.ElkanotoPuClassifier(
            peers.newton(), random_state=0
        ),
        "pulearn Elkan-Noto, boosted trees": pulearn.ElkanotoPuClassifier(boosted, random_state=0),
        "pulearn bagging of trees": pulearn.BaggingPuClassifier(
            DecisionTreeClassifier(max_features="sqrt"), random_state=0, **bags
        ),
        "pu-toolbox uPU": UPUClassifier(prior, loss="logistic"),
        "pu-toolbox PUSB": PUSBClassifier(),
    }


def scores(model, X):
    if hasattr(model, "estimator") and hasattr(model, "c"):  # its own probabilities are clipped
        model = model.estimator
    bagged = hasattr(model, "estimators_") or not hasattr(model, "decision_function")
    return model.predict_proba(X)[:, 1] if bagged else model.decision_function(X)


@suite.case
def swiss_trees():
    """Each species' sightings against the 10,000 background sites, as case-control samples with no
    prior given, scored on the separate presence/absence survey of 10,013 sites. pu-toolbox's uPU
    gets our estimate of the prior. The data is the Swiss region of the NCEAS benchmark (Elith et
    al. 2020), from N. E. Zimmermann, T. Wohlgemuth and M. Abegg."""
    files = ("train_po.csv.gz", "train_bg.csv", "test_env.csv", "test_pa.csv")
    seen, background, sites, truth = (pd.read_csv(data_folder("swiss_trees") / f) for f in files)
    columns = sites.columns[4:]
    scaler = StandardScaler().fit(background[columns])
    X_test, areas = scaler.transform(sites[columns]), defaultdict(list)
    for species, rows in seen.groupby("spid"):
        X = scaler.transform(pd.concat([rows, background])[columns])
        labels = np.repeat([1, 0], [len(rows), len(background)])
        with warnings.catch_warnings(), limit_threads(1):
            warnings.simplefilter("ignore")
            ours = {name: model.fit(X, labels) for name, model in our_models().items()}
            theirs = peer_models(labels, next(iter(ours.values())).prior_)
            fits = ours | {name: model.fit(X, labels) for name, model in theirs.items()}
            for name, model in fits.items():
                areas[name].append(roc_auc_score(truth[species], scores(model, X_test)))
    best = max(np.mean(areas[name]) for name in theirs)
    lines = [
        [name, f"{np.mean(row):.4f}", verdict(np.mean(row) >= best) if name in ours else ""]
        for name, row in areas.items()
    ]
    yield Table(["Method", "Mean AUC", "At least the best peer's"], lines, "Over the 30 species:")


if __name__ == "__main__":
    suite.main()
