"""Many problems over one table: the shared pass, species, and gene functions."""

import warnings
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import problems
from harness import CORES, Row, Suite, Table, data_folder, measure, verdict, within
from harness import faster as times_faster
from pufast import MultiLabelPUClassifier, UPUClassifier, ops
from tables import five_folds

suite = Suite("Many labels")
run = suite.run

# Mean AUC. The ensemble of Valavi et al. (2022); and Maxent with the group's recorded sites as its
# background, from a public reproduction of Phillips et al. (2009).
PUBLISHED = {
    "AWT": {"unlabeled": 0.683, "labeled": 0.719},
    "CAN": {"unlabeled": 0.580, "labeled": 0.718},
    "SWI": {"unlabeled": 0.812, "labeled": 0.838},
}
PLACES = {"AWT": "Australian Wet Tropics", "CAN": "Ontario", "SWI": "Switzerland"}


def fitted(X, Y, method="fit", seed=0, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the estimated priors
        return getattr(MultiLabelPUClassifier(random_state=seed, **options), method)(X, Y)


def lightgbm(threads=None):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbose=-1, random_state=0, n_jobs=threads)


@suite.case
def one_pass():
    """`risk_and_gradient` for 32 problems on 500,000 × 100 float32 rows, each with its own labels,
    in one call and in 32. The single calls get their labels as contiguous columns."""
    X, rng = problems.dense(500_000, 100, np.float32).X, np.random.default_rng(0)
    coef, Y = 0.1 * rng.normal(size=(100, 32)), rng.random((len(X), 32)) < 0.1
    for kind in (bool, np.int64):
        columns = list(zip(np.ascontiguousarray(Y.T, kind), coef.T, strict=True))
        call = partial(ops.risk_and_gradient, X, intercept=0.0, prior=0.3)
        ours = measure(partial(call, Y.astype(kind), coef), repeats=15)
        apart = measure(lambda call=call, columns=columns: [call(*each)[1] for each in columns])
        error = np.abs(ours.result[1].T - apart.result).max() / np.abs(apart.result).max()
        yield Row(
            f"32 problems, labels of type {np.dtype(kind)}",
            *(ours.seconds, "a call for each", apart.seconds, times_faster(4)),
            f"gradients differ by {error:.0e}",
            sound=bool(error < 1e-4),
        )


@dataclass(frozen=True)
class Survey:
    """One group of species: its recorded sites and the background, and the surveyed sites."""

    X: pd.DataFrame
    Y: pd.DataFrame
    sites: pd.DataFrame
    truth: pd.DataFrame

    def areas(self, scores):
        known = self.truth.notna()
        pairs = zip(self.Y, scores.T, strict=True)
        return [roc_auc_score(self.truth[name][known[name]], z[known[name]]) for name, z in pairs]


@cache
def surveys(region):
    folder = data_folder("swiss_trees") if region == "SWI" else data_folder("species") / region
    names = ("train_po", "train_bg", "test_env", "test_pa")
    records, background, sites, truth = (pd.read_csv(next(folder.glob(f"{n}.*"))) for n in names)
    columns, found = list(records.columns[records.columns.get_loc("group") + 1 :]), []
    kinds = {"ontveg": pd.CategoricalDtype(range(1, 6))} if "ontveg" in columns else {}
    for _, group in records.groupby("group"):
        place = group.groupby(columns, dropna=False).ngroup()
        Y = pd.crosstab(place, group["spid"]).clip(upper=1)
        X = pd.concat([group[columns].groupby(place).first(), background[columns]])
        Y = Y.reindex(range(len(X)), fill_value=0)
        found.append(Survey(X.astype(kinds), Y, sites[columns].astype(kinds), truth))
    return found


def mean_area(region, background):
    areas = []
    for survey, seed in product(surveys(region), range(2)):
        model = fitted(survey.X, survey.Y, seed=seed, background=background)
        areas += survey.areas(model.decision_function(survey.sites))
    return np.mean(areas), np.min(areas)


@suite.case
def species_found():
    """`MultiLabelPUClassifier` with no other argument than `background`, fitted to each group of
    species with two seeds.
    A recorded site is one row, with a label for each species seen there. It is scored
    on a separate survey of presences and absences. With `"unlabeled"` the background is 10,000
    random sites, and the published figure is the ensemble of Valavi et al. (2022), which had
    50,000. With `"labeled"` it is the other recorded sites, and the figure is Maxent's with that
    background, from a public reproduction of Phillips et al. (2009). The data is the NCEAS
    benchmark (Elith et al. 2020)."""
    lines = []
    for region, published in PUBLISHED.items():
        for background, theirs in published.items():
            mean, worst = mean_area(region, background)
            figures = (f"{each:.3f}" for each in (mean, worst, theirs))
            lines.append([PLACES[region], f'`"{background}"`', *figures, verdict(mean >= theirs)])
    header = ["Region", "`background`", "Mean AUC", "Worst species", "Published mean", "Met"]
    yield Table(header, lines, "Species, against the published results:", judged="Mean AUC")


@suite.case
def species_time():
    """The 30 Swiss species with the plain background, beside one default LightGBM fit for each on
    the same rows."""
    [survey] = surveys("SWI")
    unlabeled = ~survey.Y.any(axis=1).to_numpy()
    rows = {name: unlabeled | (y > 0).to_numpy() for name, y in survey.Y.items()}
    tables = [(survey.X[kept], survey.Y[name][kept]) for name, kept in rows.items()]
    ours = measure(partial(fitted, survey.X, survey.Y, background="unlabeled"), budget=15)

    def each_in_turn(threads):
        call = lambda: [lightgbm(threads).fit(*each) for each in tables]  # noqa: E731
        return measure(call, name="LightGBM", threads=threads, budget=10)

    peer = min(map(each_in_turn, {1, CORES}), key=lambda timing: timing.seconds)
    theirs = np.array([model.predict_proba(survey.sites)[:, 1] for model in peer.result]).T
    scores = ours.result.decision_function(survey.sites), theirs
    answers = (f"mean AUC {np.mean(survey.areas(each)):.3f}" for each in scores)
    yield Row("30 Swiss species", ours.seconds, peer.label, peer.seconds, within(2), *answers)


def yeast_precisions(X, truth, is_test, seed):
    """For each method, the average precision of each label: among unlabeled rows, and new ones."""
    Y = truth & (np.random.default_rng(seed).random(truth.shape) < 0.3)
    ranked, found = fitted(X, Y, "fit_rank"), {}
    new = fitted(X[~is_test], Y[~is_test]).decision_function(X[is_test]).T
    found["pufast"] = [ranked[at].probability for at in range(Y.shape[1])], new
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    unscaled = LogisticRegression(max_iter=1000)
    peers = {"LightGBM": lightgbm(1), "Logistic regression, standardised": logistic}
    for name, peer in (peers | {"Logistic regression": unscaled}).items():
        new = [peer.fit(X[~is_test], y[~is_test]).predict_proba(X[is_test])[:, 1] for y in Y.T]
        found[name] = [five_folds(peer, X, y) for y in Y.T], new
    return {
        name: [
            [
                average_precision_score(t[~y], z[~y])
                for t, y, z in zip(truth.T, Y.T, own, strict=True)
            ],
            [average_precision_score(t[is_test], z) for t, z in zip(truth.T, new, strict=True)],
        ]
        for name, (own, new) in found.items()
    }


@suite.case
def yeast():
    """The 14 functions of 2,417 yeast genes (Elisseeff and Weston 2001), with 70% of each label
    hidden at random, in three draws. The unlabeled rows are ranked out of fold. The new rows are
    Mulan's test split. The peers are fitted to each label in turn, at their defaults."""
    table = pd.read_csv(data_folder("multilabel") / "yeast.csv.gz")
    X, truth = table.filter(like="x_").to_numpy(), table.filter(like="label_").to_numpy() > 0
    draws = [yeast_precisions(X, truth, (table["split"] == "test").to_numpy(), s) for s in range(3)]
    found = {name: 100 * np.mean([draw[name] for draw in draws], axis=0) for name in draws[0]}
    ours, lines = found["pufast"], []
    for name, own in found.items():
        cells = [f"{mean:.1f}" for mean in own.mean(axis=1)]
        against = [f"{(ours - own).min():+.1f}", verdict(((ours - own).mean(axis=1) > 0).all())]
        lines.append([name, *cells, *(["", ""] if own is ours else against)])
    header = ["Method", "Among unlabeled rows", "On new rows", "Our worst label's lead", "Met"]
    yield Table(header, lines, "Mean average precision in percent. The target is to be ahead:")


@suite.case
def more_labels():
    """2,000 generated rows of 20 columns, and labels that each follow a direction of their own.
    Fits of 10 and of 100 labels are repeated until they have covered 300. The target is a time for
    each label no longer than with 10 labels, to within a tenth for noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 20))
    Y = rng.random((2000, 1000)) < 0.3 * expit(X @ rng.normal(size=(20, 1000)) - 4)

    def seconds_for_each(estimator, count):
        starts = range(0, max(count, 300), count)
        fits = (partial(fitted, X, Y[:, at : at + count], estimator=estimator) for at in starts)
        return np.mean([measure(fit, budget=0, pause=0).seconds for fit in fits]) / count

    lines = []
    for name, estimator in {"The default": None, "`UPUClassifier()`": UPUClassifier()}.items():
        each = [seconds_for_each(estimator, count) for count in (10, 100, 1000)]
        lines.append(
            [name, *(f"{1000 * t:.1f}" for t in each), verdict(max(each) <= 1.1 * each[0])]
        )
    header = ["Estimator", "10 labels", "100 labels", "1,000 labels", "Met"]
    yield Table(header, lines, "Milliseconds for each label:")


if __name__ == "__main__":
    suite.main()
