"""`pufast.rank`."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import pufast
from claims import make_claims
from pufast import AutoPUClassifier, NNPUClassifier, SARPUClassifier, rank


def table(size=3000, seed=0, propensity=lambda X: 0.4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 5))
    truth = rng.random(size) < expit(4 * X[:, 0] + 3 * X[:, 1] - 3)
    return X, (truth & (rng.random(size) < propensity(X))).astype(int), truth


def area(found, truth):
    return roc_auc_score(truth[found.order], -np.arange(len(found.order)))


@pytest.mark.parametrize("model", ["ensemble", "forest", "linear"])
def test_the_result(model):
    X, y, truth = table()
    found = rank(X, y, prior=truth.mean(), model=model, random_state=0)
    assert_array_equal(np.sort(found.order), np.flatnonzero(y == 0))
    assert (np.diff(found.probability[found.order]) <= 0).all()
    assert (found.probability[y == 1] == 1).all()
    assert found.probability.sum() == pytest.approx(truth.sum(), rel=0.05)
    assert area(found, truth) > 0.93
    assert np.mean(found.model.predict(X) == truth) > 0.87
    assert f"{len(found.order):,} unlabeled rows: {found.order[0]}," in repr(found)


def test_a_raw_frame_with_named_labels(tmp_path):
    frame, truth = make_claims(2000)
    y = frame.pop("fraud").map({"yes": "fraud"}).fillna("unknown")
    X = frame.drop(columns="claim").set_index(frame.index[::-1])
    found = rank(X, y.to_numpy(), pos_label="fraud", random_state=0)
    assert area(found, np.asarray(truth)) > 0.8
    pufast.save(found.model, tmp_path / "model.pufast")
    again = pufast.load(tmp_path / "model.pufast")
    assert_array_equal(again.predict_proba(X), found.model.predict_proba(X))


@pytest.mark.filterwarnings("ignore:.*(look much like|predicts one class)")
def test_noise_is_said_to_be_so():
    X, y, _ = table()
    with pytest.warns(UserWarning, match="no better than luck"):
        rank(X[:, 2:], y, random_state=0)


def test_too_few_labels_are_refused():
    X, _, _ = table(100)
    with pytest.raises(ValueError, match="at least 3 labeled rows"):
        rank(X, np.arange(100) < 2)


@pytest.mark.parametrize("known", [True, False])
def test_labeling_by_a_column_is_found_and_taken_out(known):
    X, y, truth = table(8000, propensity=lambda X: 0.8 * expit(2.5 * X[:, 3]))
    frame = pd.DataFrame(X, columns=list("abcde"))
    found = rank(frame, y, prior=truth.mean() if known else "auto", random_state=0)
    assert (found.model.mechanism_, found.model.propensity_columns_) == ("attributes", ("d",))
    plain = cross_val_predict(LogisticRegression(), X, y, method="decision_function")
    ours, theirs = (
        average_precision_score(truth[y == 0], scores[y == 0])
        for scores in (found.probability, plain)
    )
    assert ours > theirs + 0.1


@pytest.mark.filterwarnings("ignore:The labeled rows look much like")
def test_uneven_weights_are_no_evidence_of_a_bias():
    X, y, _ = table(1500)
    weights = np.random.default_rng(0).lognormal(0, 1.5, (5, 1500))
    found = [rank(X, y, sample_weight=each, random_state=0).model.mechanism_ for each in weights]
    assert found == ["random"] * 5


def _corner(seed):
    """The class is a corner, which is a product of two steps, and is labeled at random."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, 4))
    truth = (X[:, 0] > 0) & (X[:, 1] > 0)
    return X, (truth & (rng.random(4000) < 0.3)).astype(int), truth


@pytest.mark.parametrize("seed", range(3))
def test_a_curved_class_is_not_taken_for_a_bias(seed):
    X, y, truth = _corner(seed)
    options = {"prior": truth.mean(), "random_state": 0}
    assert rank(X, y, **options).model.mechanism_ == "random"
    plain, *others = (
        np.mean(method(**options).fit(X, y).predict(X) == truth)
        for method in (NNPUClassifier, AutoPUClassifier, SARPUClassifier)
    )
    assert min(others) > plain - 0.03


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_rare_mark_of_the_class_is_not_taken_for_the_labeling():
    """With a weak signal the estimated prior is far too high, which must not favour a bias."""
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = (rng.random((4000, 30)) < 0.02).astype(float)
        truth = rng.random(4000) < np.where(X[:, 0], 0.5, 0.025)
        found = rank(X, truth & (rng.random(4000) < 0.3), prior="auto", random_state=0)
        assert X[found.order[:40], 0].mean() > 0.8


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_members_order_is_kept_without_a_signal():
    for seed in range(8):
        X, y = np.random.default_rng(seed).normal(size=(400, 3)), np.arange(400) < 12
        assert (rank(X, y, random_state=0).model._decision.weights > 0).all()


@pytest.mark.filterwarnings("ignore:.*labeled at random")
def test_a_wide_table_does_not_swap_the_roles():
    rng = np.random.default_rng(0)
    truth, X = rng.random(2000) < 0.2, rng.normal(size=(2000, 2000))
    X[:, :4] += 1.5 * truth[:, None]
    y = truth & (rng.random(2000) < 0.3)
    model = AutoPUClassifier(random_state=0).fit(X, y)
    assert model.mechanism_ == "random"
    assert roc_auc_score(truth[~y], model.decision_function(X[~y])) > 0.7


def test_word_counts_rank_like_tf_idf_and_not_like_standardised_columns():
    rng = np.random.default_rng(0)
    truth, rates = rng.random(2000) < 0.3, 3 / np.arange(3, 3003)
    topic = np.where(rng.random(3000) < 0.1, 3, 1)
    lengths = rng.lognormal(0, 0.7, (2000, 1))
    X = scipy.sparse.csr_matrix(rng.poisson(lengths * rates * np.where(truth[:, None], topic, 1)))
    y = truth & (rng.random(2000) < 0.4)
    weighted, by_column = (
        roc_auc_score(
            truth[~y], cross_val_predict(LogisticRegression(), T, y, method="decision_function")[~y]
        )
        for T in (TfidfTransformer().fit_transform(X), scale(X.astype(float), with_mean=False))
    )
    assert area(rank(X, y, random_state=0), truth) > weighted - 0.02 > by_column + 0.05


@pytest.mark.parametrize(("patience", "shown"), [(0.0, True), (1e6, False)])
def test_progress_shows_only_on_long_work(monkeypatch, capfd, patience, shown):
    monkeypatch.setattr("pufast._utils.progress._PATIENCE", patience)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    X, y, _ = table(500)
    rank(X, y, prior=0.3)
    assert ("growing trees" in capfd.readouterr().err.lower()) == shown


def test_weights_count_as_rows_in_the_probabilities():
    X, y, truth = table()
    weight = np.where(X[:, 0] > 0, 3.0, 1.0)
    prior = np.average(truth, weights=weight)
    found = rank(X, y, prior=prior, sample_weight=weight, random_state=0)
    assert_allclose(np.average(found.probability, weights=weight), prior, rtol=0.05)
