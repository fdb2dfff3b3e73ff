"""Counting from labels alone, from checked rows and from an audit."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.special import expit

from pufast import UPUClassifier, rank
from pufast._review import audit as audits
from pufast._review.count import AUDIT_REFUTED, BIASED, ONLY_HITS

pytestmark = pytest.mark.filterwarnings("ignore:The labeled rows look much like")
QUICK = {"model": "forest", "random_state": 0}


@pytest.fixture(autouse=True)
def _few_trees(monkeypatch):
    monkeypatch.setattr("pufast._models.ensemble.model.TREES", 96)


@cache
def table(top=0.3, bias=0.0, seed=0, size=6000):
    """No row's chance of being positive is above ``top``."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 4))
    truth = rng.random(size) < top * expit(4 * X[:, 0] - 3)
    return X, truth & (rng.random(size) < 0.6 * expit(bias * X[:, 1])), truth


@cache
def first(*kind):
    return rank(*table(*kind)[:2], **QUICK)


def answers(truth, rows):
    return {int(row): bool(truth[row]) for row in rows}


def test_labels_alone_give_only_a_ceiling():
    found, (_, _, truth) = first(), table()
    left = truth[found.order].sum()
    assert found.basis == "bound"
    assert found.interval[0] == 0 < 2 * left < found.n_hidden < found.interval[1]
    assert f"at most {found.interval[1]:,.0f}, if the known positives are typical" in repr(found)
    assert found.expected_hits(100).interval[0] == 0


def test_no_unchecked_row_is_over_99_percent():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    found = rank(X, (X[:, 0] > 0) & (np.arange(1000) % 3 == 0), model="linear", random_state=0)
    assert found.model.hidden_positive_proba(X).max() > 0.999
    assert found.probability[found.order].max() == 0.99


def test_checks_from_the_top_bring_a_count_that_was_far_too_high_near_the_truth():
    """One count rests on about 40 hits, and so varies by a quarter from table to table."""
    before, after = [], []
    for seed in range(6):
        (X, y, truth), plain = table(0.3, 0.0, seed), first(0.3, 0.0, seed)
        found = rank(X, y, checked=answers(truth, plain.order[:200]), **QUICK)
        before.append(plain.n_hidden / truth[plain.order].sum())
        after.append(found.n_hidden / truth[found.order].sum())
    assert 1 / 1.4 < np.median(after) < 1.4 < 2 < min(before)
    assert 0.5 < min(after) < max(after) < 2


def test_checks_from_the_top_correct_the_count_and_the_next_batch():
    X, y, truth = table(1.0)
    checked = answers(truth, first(1.0).order[:200])
    found = rank(X, y, checked=checked, **QUICK)
    left = truth[found.order].sum()
    assert (found.basis, found.n_found) == ("checks", sum(checked.values()))
    assert sorted([*found.order, *checked]) == list(np.flatnonzero(~y))
    assert found.n_hidden == pytest.approx(left, rel=0.4)
    assert found.interval[0] < left < found.interval[1] < 3 * found.interval[0]
    assert found.probability[found.order].sum() == pytest.approx(found.n_hidden)
    assert (np.diff(found.probability[found.order]) <= 0).all()
    assert list(found.probability[list(checked)]) == list(checked.values())
    low, high = found.expected_hits(100).interval
    assert low <= truth[found.order[:100]].sum() <= high < low + 45


def test_checks_teach_the_ranking_what_the_labels_got_wrong():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    truth = rng.random(6000) < expit(2 * X[:, 0] - 3)
    y = truth & (rng.random(6000) < 0.9 * expit(3 * X[:, 1] + 1))
    plain = rank(X, y, **QUICK)
    checked = answers(truth, plain.order[:200])
    found = rank(X, y, checked=checked, **QUICK)
    assert truth[found.order[:300]].sum() > 1.5 * truth[plain.order[200:500]].sum()
    checked |= answers(truth, found.order[:200])
    assert BIASED in rank(X, y, checked=checked, **QUICK).caveats


def test_a_given_prior_holds_until_more_are_found_than_it_allows():
    X, y, truth = table(1.0)
    checked = answers(truth, first(1.0).order[:200])
    kept, refuted = (
        rank(X, y, prior=prior, checked=checked, **QUICK)
        for prior in (truth.mean(), y.mean() + 50 / len(y))
    )
    assert (kept.basis, kept.n_hidden) == ("prior", pytest.approx(truth[kept.order].sum()))
    assert refuted.basis == "checks"
    assert "set aside" in refuted.caveats[0]


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_answers_in_the_labels_own_words_and_none_for_unchecked(form):
    X, y, _ = table(size=1500)
    a, b, c = np.flatnonzero(~y)[:3]
    named, checked = np.where(y, "fraud", "open"), form({a: "fraud", b: False, c: None})
    found = rank(X, named, pos_label="fraud", checked=checked, **QUICK)
    assert [row in found.order for row in (a, b, c)] == [False, False, True]
    assert found.n_found == 1


def test_every_row_checked():
    X, y, truth = table(1.0, size=400)
    found = rank(X, y, checked=answers(truth, np.flatnonzero(~y)), **QUICK)
    assert (len(found.order), found.n_hidden, found.expected_hits(5).estimate) == (0, 0, 0)
    assert_array_equal(found.probability, truth)
    with pytest.raises(ValueError, match="nothing left to audit"):
        found.draw_audit(1)


def test_our_own_columns_are_not_learned_from():
    X, y, truth = table(size=1500)
    frame = pd.DataFrame(X, columns=["a", "b", "c", "pu_ranking"])
    found = rank(frame.assign(pu_rank=truth * 1, pu_checked_2=y), y, **QUICK)
    assert list(found.model.feature_names_in_) == list(frame.columns)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"checked": [1, 2]}, "Give a dict"),
        ({"checked": {6000: True}}, "X has 6000 rows"),
        ({"checked": {-1: True}}, "counted from 0"),
        ({"checked": {"a": True}}, "whole numbers"),
        ({"checked": {0: "maybe"}}, "holds 'maybe'"),
        ({"checked": {int(table()[1].argmax()): False}}, "is a known positive"),
        ({"audit": [1, 2]}, "what draw_audit returned"),
    ],
)
def test_bad_checks_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        rank(*table()[:2], **arguments)


# Audits


def test_an_audit_counts_under_a_bias_and_vouches_for_a_recall():
    X, y, truth = table(1.0, 3.0)
    before = answers(truth, first(1.0, 3.0).order[:100])
    second = rank(X, y, checked=before, **QUICK)
    audit = pickle.loads(pickle.dumps(second.draw_audit(400, random_state=0)))
    assert len(set(audit.rows) & set(second.order)) == 400
    count = audit.count(truth[audit.rows])
    assert count == audit.count(answers(truth, audit.rows))
    assert count.interval[0] < truth[second.order].sum() < count.interval[1] < 1.5 * count.n_hidden

    checked = before | answers(truth, audit.rows) | answers(truth, second.order[:300])
    found = rank(X, y, checked=checked, audit=audit, **QUICK)
    since = found.n_found - second.n_found
    assert (found.basis, found.caveats) == ("audit", ())
    assert [found.n_hidden, *found.interval] == pytest.approx(
        [value - since for value in (count.n_hidden, *count.interval)]
    )
    true_recall = 1 - truth[found.order].sum() / truth.sum()
    assert true_recall - 0.2 < found.recall(0.99) < found.recall() < true_recall
    with pytest.raises(ValueError, match="Only an audit"):
        second.recall()
    with pytest.raises(ValueError, match="checks that came before"):
        rank(X, y, checked=answers(truth, audit.rows), audit=audit, **QUICK)


def test_unanswered_rows_of_an_audit_may_be_anything():
    X, y, truth = table()
    audit = first().draw_audit(200, random_state=0)
    whole, only_hits = audit.count(truth[audit.rows]), answers(truth, audit.rows[truth[audit.rows]])
    with pytest.warns(UserWarning, match=f"{200 - len(only_hits)} of the audit's 200 rows"):
        partial = audit.count(only_hits)
    assert partial.interval[0] == whole.interval[0] < whole.interval[1] < partial.interval[1]
    assert partial.n_hidden == whole.n_hidden
    assert "have no answer" in rank(X, y, checked=only_hits, audit=audit, **QUICK).caveats[0]
    unused = rank(X, y, audit=audit, **QUICK)
    assert (unused.basis, "was not used" in unused.caveats[-1]) == ("bound", True)
    with pytest.raises(ValueError, match="has none"):
        audit.count({})


@pytest.mark.parametrize("scattered", [0.0, 0.01, 0.04, 0.1])
def test_the_interval_covers_positives_that_the_model_has_no_inkling_of(scattered):
    rng, chances = np.random.default_rng(0), expit(6 - np.arange(10_000) / 50)
    truth = rng.random(10_000) < np.maximum(chances, scattered)
    counts = []
    for _ in range(200):
        audit = audits.draw(np.arange(10_000), chances, 300, 0, rng)
        found = audits.counted(audit, truth[audit.rows] * 1.0, 0.025)
        counts.append([found.estimate, *found.interval])
    estimate, low, high = np.array(counts).T
    assert np.mean((low <= truth.sum()) & (truth.sum() <= high)) >= 0.92
    assert estimate.mean() == pytest.approx(truth.sum(), rel=0.06)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=200), st.data())
def test_any_design_draws_what_was_asked_and_a_census_is_exact(chances, data):
    chances, rng = np.sort(chances)[::-1], np.random.default_rng(0)
    order, truth = np.arange(len(chances)), rng.random(len(chances)) < chances
    for size in (data.draw(st.integers(1, len(order))), len(order)):
        audit = audits.draw(order, chances, size, 0, rng)
        assert len(set(audit.rows)) == size == audit.drawn.sum()
        assert audit.sizes.sum() == len(order)
        assert_array_equal(audit.strata, np.searchsorted(audit.sizes.cumsum(), audit.rows, "right"))
        count, hits = audit.count(truth[audit.rows]), truth[audit.rows].sum()
        assert hits - 1e-9 <= count.interval[0] <= count.n_hidden <= count.interval[1]
    assert count.interval == pytest.approx((truth.sum(), truth.sum()))


def test_the_size_for_a_margin_gives_about_that_margin():
    found, truth = first(1.0), table(1.0)[2]
    size = found.audit_size(80)
    audit = found.draw_audit(size, random_state=0)
    assert np.ptp(audit.count(truth[audit.rows]).interval) / 2 == pytest.approx(80, rel=0.25)
    assert found.audit_size(80 / found.probability[found.order].sum()) == pytest.approx(size, abs=1)
    assert found.audit_size(40) > 2 * size
    with pytest.raises(ValueError, match="at most that many"):
        found.draw_audit(10**6)


def test_an_audit_that_later_checks_refute_is_set_aside():
    X, y, truth = table(1.0)
    audit = first(1.0).draw_audit(300, random_state=0)
    checked = answers(truth, first(1.0).order[:600]) | dict.fromkeys(audit.rows.tolist(), False)
    found = rank(X, y, checked=checked, audit=audit, **QUICK)
    assert (found.basis, found.caveats[-1]) == ("checks", AUDIT_REFUTED)
    with pytest.raises(ValueError, match="see the caveats"):
        found.recall()


def test_an_audit_is_refused_for_a_part_of_its_table():
    X, y, truth = table(1.0)
    audit = first(1.0).draw_audit(5, random_state=0)
    kept = slice(audit.rows.max() + 1)
    with pytest.raises(ValueError, match="too short to hold them"):
        rank(X[kept], y[kept], checked=answers(truth, audit.rows), audit=audit, **QUICK)


def test_hits_without_their_misses_are_doubted():
    (X, y, truth), top = table(), first().order[:200]
    assert ONLY_HITS in rank(X, y, checked=answers(truth, top[truth[top]]), **QUICK).caveats
    assert ONLY_HITS not in rank(X, y, checked=dict.fromkeys(top.tolist(), True), **QUICK).caveats


def test_the_labels_of_a_series_are_not_taken_for_positions():
    (X, y, truth), index = table(), np.arange(6000)[::-1]
    known, audit = pd.Series(truth, index), first().draw_audit(50, random_state=0)
    with pytest.raises(ValueError, match="get_indexer"):
        rank(pd.DataFrame(X, index), y, checked=known.iloc[audit.rows], **QUICK)
    with pytest.raises(ValueError, match="which answer is whose"):
        audit.count(known)
    assert audit.count(pd.Series(truth).iloc[audit.rows]) == audit.count(truth[audit.rows])


def test_no_classifier_learns_from_the_columns_that_we_add():
    X, y, _ = table(1.0)
    frame, model = pd.DataFrame(X, columns=[*"abcd"]), UPUClassifier(prior=0.3)
    expected = model.fit(frame, y).decision_function(frame)
    frame["pu_score"] = y + X[:, 3]
    with pytest.warns(UserWarning, match="'pu_score' of X was written by pufast"):
        assert model.fit(frame, y).decision_function(frame) == pytest.approx(expected, abs=1e-5)
