import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.naive_bayes import GaussianNB

from problems import logistic_problem, posterior
from pufast import SARPUClassifier, UPUClassifier, metrics, plot
from pufast.density_ratio import ULSIF
from pufast.diagnostics import sweep_prior

DATA = logistic_problem(3000, propensity=lambda X: expit(2 * X[:, 3]))
NOT_MATH = r"$ cost \bad{ $"


@pytest.fixture
def ax():
    before = matplotlib.rcParams.copy()
    axes = Figure().subplots()
    yield axes
    assert axes.get_xlabel()
    assert axes.get_ylabel()
    axes.figure.savefig(io.BytesIO(), format="svg")  # a formula would be parsed here
    assert matplotlib.rcParams.copy() == before


@pytest.fixture(scope="module")
def biased():
    side = np.where(DATA.X[:, 3] > 0, NOT_MATH, "low")
    days = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(DATA.X[:, 3].round(2), "D")
    X = pd.DataFrame(DATA.X, columns=["a", "b", "c", NOT_MATH]).assign(side=side, day=days)
    X.loc[:200, [NOT_MATH, "side", "day"]] = None
    return SARPUClassifier(prior=DATA.prior, propensity_features=[NOT_MATH]).fit(X, DATA.s), X


def test_matplotlib_waits_until_it_is_needed():
    code = "import sys, pufast.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("scores", [DATA.X[:, 0], np.append(1e9, DATA.X[1:, 0]), 0 * DATA.s])
def test_histograms_count_every_row_and_ignore_outliers(ax, scores):
    assert plot.score_distributions(DATA.s, scores, ax=ax) is ax
    assert len(ax.patches) == 2
    for steps in ax.patches:
        assert steps.get_data().values.sum() == pytest.approx(1)
        assert steps.get_data().edges[-1] < 10


def test_curves_are_the_metrics_thinned(ax):
    data = logistic_problem(20_000)
    scores = posterior(data.X)
    plot.roc_curve(data.s, scores, prior=data.prior, name="_" + NOT_MATH, ax=ax)
    plot.roc_curve(data.s, data.X[:, 0], prior=data.prior, ax=ax)
    area, (_, first, second) = metrics.roc_auc_score(data.s, scores, prior=data.prior), ax.lines
    x, y = first.get_data()
    assert len(x) <= 1000
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(area, abs=0.003)
    assert ax.get_legend().get_texts()[1].get_text().strip() == f"_{NOT_MATH}: AUC {area:.3f}"
    assert first.get_linestyle() != second.get_linestyle()


def test_precision_is_drawn_in_steps_whose_area_is_the_average(ax):
    scores = DATA.X[:, 0].round()
    x, y = plot.precision_recall_curve(DATA.s, scores, prior=0.3, ax=ax).lines[1].get_data()
    area = -np.diff(x) @ (y[1:] + y[:-1]) / 2
    assert area == pytest.approx(metrics.average_precision_score(DATA.s, scores, prior=0.3))


def test_the_sweep(ax):
    sweep = sweep_prior(UPUClassifier(prior=0.4), DATA.X, DATA.s, [0.3, 0.5])
    x, y = plot.prior_sweep(sweep, ax=ax).lines[0].get_data()
    assert (x.tolist(), y.tolist()) == ([0.3, 0.4, 0.5], sweep.agreement.tolist())


def test_propensity_follows_the_true_one(ax, biased):
    x, y = plot.propensity(*biased, NOT_MATH, ax=ax).lines[0].get_data()
    np.testing.assert_allclose(y, expit(2 * x), atol=0.1)
    assert ax.get_xlabel() == NOT_MATH


def test_propensity_by_category(ax, biased):
    plot.propensity(*biased, "side", ax=ax)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["low", "(missing)", NOT_MATH]
    assert ax.patches[0].get_width() < 0.35 < 0.65 < ax.patches[2].get_width()


def test_propensity_by_date(ax, biased):
    x, y = plot.propensity(*biased, "day", ax=ax).lines[0].get_data()
    assert x[0] < np.datetime64("2020-01-01") < x[-1]
    assert (np.diff(y) > 0).all()


def test_propensity_of_a_sparse_table(ax):
    X = scipy.sparse.coo_matrix(DATA.X)
    model = SARPUClassifier(prior=DATA.prior, propensity_features=[3]).fit(X, DATA.s)
    assert (np.diff(plot.propensity(model, X, 3, ax=ax).lines[0].get_ydata()) > 0).all()


@pytest.mark.parametrize("ours", [True, False])
def test_the_shaded_side_is_the_positive_one_whichever_label_sorts_first(ax, ours):
    X, y = pd.DataFrame(DATA.X[:, :2], columns=[NOT_MATH, "b"]), np.where(DATA.s, "a", "z")
    model = UPUClassifier(prior=0.4, pos_label="a") if ours else GaussianNB()
    plot.decision_boundary(model.fit(X, y), X, y, pos_label=None if ours else "a", ax=ax)
    shaded = ax.collections[0].get_paths()[0]
    assert shaded.contains_point((2, -2))
    assert not shaded.contains_point((-2, 2))


def test_weights_and_their_effective_size(ax):
    plot.density_ratio_weights([0, 0, 2, 2], ax=ax)
    assert ax.get_legend().get_title().get_text() == "Effective size: 2 of 4 rows"
    plot.density_ratio_weights(ULSIF().fit(DATA.X[:100], DATA.X[100:200] + 0.5), ax=ax)
    assert ax.get_legend().get_title().get_text().endswith("of 100 rows")


def test_a_figure_is_made_only_for_sound_input(biased, monkeypatch):
    from matplotlib import pyplot

    made = []
    monkeypatch.setattr(pyplot, "subplots", lambda **_: made.append(1) or (0, Figure().subplots()))
    for message, draw in {
        "no column 'other'": lambda: plot.propensity(*biased, "other"),
        "learns no propensity": lambda: plot.propensity(UPUClassifier(), DATA.X, 0),
        "4 columns": lambda: plot.decision_boundary(biased[0], DATA.X, DATA.s),
        "sweep_prior": lambda: plot.prior_sweep(biased[0]),
        "fitted KMM": lambda: plot.density_ratio_weights(ULSIF()),
        "one Matplotlib Axes": lambda: plot.density_ratio_weights([1], ax=np.zeros(2)),
    }.items():
        with pytest.raises(ValueError, match=message):
            draw()
    assert not made
    assert plot.score_distributions(DATA.s, DATA.X[:, 0]).patches
    assert made


def test_an_unfitted_model_and_a_lone_column_are_refused():
    with pytest.raises(ValueError, match="Call fit first"):
        plot.decision_boundary(SARPUClassifier(), DATA.X[:, :2], DATA.s)
    with pytest.raises(ValueError, match="Give the whole table"):
        plot.propensity(SARPUClassifier(), DATA.X[:, 0], 0)
