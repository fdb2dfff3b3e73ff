"""Free text is recognised, split into words, learned from and named."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import pufast
from problems import CLASSIFIERS
from pufast._data.words import split

N, RNG = 600, np.random.default_rng(0)
IN_WORDS, IN_AGE = RNG.random((2, N)) < 0.15
Y = IN_WORDS | IN_AGE
S = (Y & (RNG.random(N) < 0.5)).astype(int)
FEW = {"model_params": {"n_estimators": 48}}
MODELS = {"linear": {}, "rbf": {"n_components": 64}, "trees": {}, "forest": FEW, "ensemble": FEW}


def written(filler, sign, space=" "):
    words = RNG.choice(filler, (N, 8)).astype(object)
    words[IN_WORDS, 3] = sign
    return [*map(space.join, words)]


FRAME = pd.DataFrame(
    {
        "age": RNG.normal(size=N) + 5 * IN_AGE,
        "note": written([f"word{at}" for at in range(40)], "Prize"),
        "job": RNG.choice(["head of the unit", "clerk of the court"], N),
    }
)
FRAME.loc[np.flatnonzero(~IN_WORDS)[:20], "note"] = None


def fit(X, weight=None, **options):
    options = {"prior": Y.mean(), "random_state": 0} | options
    return pufast.WPUClassifier(**options).fit(X, S, weight)


def text_columns(model):
    return [feature.name for feature in model._encoder.features if feature.words]


@pytest.mark.parametrize("model", MODELS)
def test_words_are_learned_from_beside_the_other_columns(model, tmp_path):
    text = "auto" if model in ("forest", "ensemble") else ["note"]
    options = {"model": model, "text": text, "prior": Y.mean(), "random_state": 0} | MODELS[model]
    found = pufast.rank(FRAME, S, **options)
    for kind in IN_WORDS & ~IN_AGE, IN_AGE & ~IN_WORDS:
        rows = (S == 0) & (kind | ~Y)
        assert roc_auc_score(kind[rows], found.probability[rows]) > 0.9
    assert text_columns(found.model) == ["note"]
    assert found.model.named_importances_.idxmin() == "job"
    assert found.model.feature_importances_.sum() == pytest.approx(1)
    pufast.save(found.model, tmp_path / "model")
    scores = found.model.decision_function(FRAME)
    for copy in pufast.load(tmp_path / "model"), pickle.loads(pickle.dumps(found.model)):
        assert_array_equal(copy.decision_function(FRAME), scores)
        assert_allclose(copy.decision_function(FRAME[7:8]), scores[7:8])


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("model", ["linear", "ensemble"])
def test_every_classifier_reads_text(classifier, model, tmp_path):
    options = {"model": model, "text": 1, "prior": Y.mean(), "random_state": 0} | MODELS[model]
    pufast.save(classifier(**options).fit(FRAME, S), tmp_path / "model")
    scores = pufast.load(tmp_path / "model").decision_function(FRAME)
    assert roc_auc_score(IN_WORDS[~IN_AGE], scores[~IN_AGE]) > 0.9


@pytest.mark.parametrize("options", [{"text": "note"}, {"model": "forest", **FEW}])
def test_the_prior_is_estimated_from_text(options):
    labels = S * IN_WORDS
    estimate = pufast.estimate_prior(FRAME[["note"]], labels, random_state=0, **options)
    assert estimate.prior == pytest.approx(IN_WORDS.mean(), abs=0.04)


@pytest.mark.parametrize(
    ("filler", "sign", "space"),
    [
        ([chr(0x4E00 + at) for at in range(60)], "免费", ""),
        ([*"あいうえおかきくけこさしすせそ"], "無料", ""),
        ([*"กขคงจฉชซญดตถทธน"], "ฟร", ""),
        (["किताब", "पानी", "घर", "लड़की", "दिन", "रात", "नदी", "शहर"], "इनाम", " "),
    ],
    ids=["Chinese", "Japanese", "Thai", "Hindi"],
)
def test_other_scripts(filler, sign, space):
    X = FRAME.assign(note=written(filler, sign, space))
    assert text_columns(fit(X, model="forest", **FEW)) == ["note"]
    assert f"note:{sign}" in fit(X, text=["note"]).named_coef_.nlargest(4).index


def test_how_text_is_split():
    assert split("WIN £5, ｎｏｗ! 很好ok") == [
        "win",
        "£",
        "5",
        "now",
        "!",
        "ok",
        "很",
        "好",
        "很好",
    ]


def test_the_weights_are_tf_idf_and_each_word_can_be_named():
    X = FRAME.assign(more=FRAME.job + " " + FRAME.note.str[:5])
    encoder = fit(X, text=["note", "more"])._encoder
    vectorizers = [TfidfVectorizer(sublinear_tf=True, min_df=2) for _ in range(2)]
    parts = [
        v.fit_transform(X[c].fillna("")) for v, c in zip(vectorizers, ("note", "more"), strict=True)
    ]
    assert list(encoder.words) == [word for v in vectorizers for word in v.get_feature_names_out()]
    owners = np.repeat([1, 3], [part.shape[1] for part in parts])
    cells = encoder.read(X)
    for coded, table, origin in (
        (False, encoder.one_hot(cells), encoder.origin),
        (True, encoder.coded(cells), encoder.coded_origin),
    ):
        words = encoder.is_word(coded)
        assert_allclose(table[:, words].toarray(), scipy.sparse.hstack(parts).toarray())
        assert_array_equal(origin[words], owners)


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, lambda X: X.astype(object), lambda X: X.convert_dtypes()]
)
def test_any_form_of_a_frame(convert):
    first, second = (fit(X, model="ensemble", **FEW) for X in (FRAME, convert(FRAME)))
    assert_allclose(second.decision_function(convert(FRAME)), first.decision_function(FRAME))


def test_new_words_and_missing_cells_add_nothing():
    model = fit(FRAME, text=["note"])
    assert model.named_coef_.idxmax() == "note:prize"
    scores = [model.decision_function(FRAME.assign(note=x)) for x in ("unheard of", None, np.nan)]
    assert_array_equal(scores[1:], [scores[0]] * 2)


def test_weights_count_as_repeats():
    weight = np.arange(N) % 3
    rows = np.arange(N).repeat(weight)
    options = {"prior": 0.3, "text": ["note"], "tol": 1e-9}
    weighted = pufast.UPUClassifier(**options).fit(FRAME, S, weight)
    repeated = pufast.UPUClassifier(**options).fit(FRAME.iloc[rows], S[rows])
    pd.testing.assert_series_equal(weighted.named_coef_, repeated.named_coef_, atol=1e-6)


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (FRAME, {"model": "linear"}),
        (FRAME, {"model": "forest", "text": None}),
        (FRAME, {"model": "forest", "text": ["job"]}),
        (FRAME.astype({"note": "category"}), {"model": "forest"}),
        (FRAME.assign(note=[f"P-{at}-x" for at in range(N)]), {"model": "forest"}),
        (FRAME.assign(note=[f"1 May {at} 10:00" for at in range(N)]), {"model": "forest"}),
    ],
    ids=["linear", "none", "another", "declared", "identifier", "date"],
)
def test_what_is_not_read_as_text(X, options):
    with pytest.warns(UserWarning, match="'note' of X looks like .* name it in text"):
        model = fit(X, **options | MODELS[options["model"]])
    assert "note" not in text_columns(model)


def test_text_in_which_no_word_recurs_is_ignored():
    with pytest.warns(UserWarning, match="'note' of X has no word that is in two rows"):
        model = fit(FRAME.assign(note=[f"P{at}" for at in range(N)]), text=["note"])
    assert model.named_coef_["note"] == 0


@pytest.mark.parametrize(
    ("X", "text", "message"),
    [
        (FRAME, ["notes"], "text names 'notes', which is no column"),
        (FRAME, [3], "positions below 3"),
        (FRAME, ["age"], "column 'age' of X, which holds numbers"),
        (FRAME[["age"]], ["age"], "column 'age' of X, which holds numbers"),
        (FRAME.job, "auto", "single sequence of strings"),
        (list(FRAME.job), "auto", "single sequence of strings"),
    ],
)
def test_bad_text(X, text, message):
    with pytest.raises(ValueError, match=message):
        pufast.rank(X, S, text=text)


def test_text_has_no_effect_beside_an_estimator():
    with pytest.warns(UserWarning, match="text has no effect beside estimator"):
        fit(FRAME[["age"]], text=[], estimator=LogisticRegression())


def abstracts():
    rng, common = np.random.default_rng(1), 1 / np.arange(10, 3010)
    topic = common * np.where(np.arange(3000) % 12 == 0, 2.5, 1)
    truth = rng.random(2000) < 0.2
    counts = np.array(
        [rng.multinomial(100, p / p.sum()) for p in np.where(truth[:, None], topic, common)]
    )
    return scipy.sparse.csr_matrix(counts), truth, (truth & (rng.random(2000) < 0.4))[:800]


@pytest.mark.parametrize("weighting", [TfidfTransformer().fit_transform, lambda counts: counts])
def test_the_linear_default_ranks_word_counts_as_well_as_unscaled(weighting):
    counts, truth, labels = abstracts()
    X = weighting(counts)

    def area(**options):
        model = pufast.WPUClassifier(prior=0.2, weighted=False, **options).fit(X[:800], labels)
        return roc_auc_score(truth[800:], model.decision_function(X[800:])), model.alpha_

    default, alpha = area()
    assert default > area(standardize=False)[0] - 0.01
    assert area(alpha=alpha)[0] < default - 0.05  # a given alpha applies at unit variance


@pytest.mark.parametrize("model", MODELS)
def test_reasons_name_the_words_that_a_row_has(model):
    options = {"model": model, "text": ["note"], "prior": Y.mean(), "random_state": 0}
    found = pufast.rank(FRAME, S, **options, **MODELS[model])
    terms = found.model.contributions(FRAME)
    assert terms.shape == (N, 4)
    assert_allclose(terms.sum(axis=1), found.model.decision_function(FRAME), atol=1e-4)
    by_word, by_age = (np.flatnonzero(a & ~b) for a, b in [(IN_WORDS, IN_AGE), (IN_AGE, IN_WORDS)])
    assert np.mean([str(why[0]) == 'note has "prize"' for why in found.reasons(by_word)]) > 0.9
    assert np.mean(["age" in str(why[:1]) for why in found.reasons(by_age)]) > 0.9
    for row, why in enumerate(found.reasons(range(N), n=5)):
        words = {reason.value for reason in why if reason.column == "note"}
        assert words <= set(FRAME.note.fillna("")[row].lower().split())


@pytest.mark.parametrize("model", ["linear", "ensemble"])
def test_checks_teach_a_word_that_the_labels_cannot(model):
    """The labels are the same on both sides, but no checked row that is "withdrawn" is positive."""
    withdrawn = np.arange(N) % 2 == 0
    X = FRAME.assign(note=FRAME.note.fillna("") + np.where(withdrawn, " withdrawn", " standing"))
    options = {"model": model, "text": ["note"], "random_state": 0} | MODELS[model]
    checked = {int(row): not withdrawn[row] for row in np.flatnonzero(S == 0)[:300]}
    order = pufast.rank(X, S, checked=checked, **options).order
    assert withdrawn[order[:100]].mean() < 0.2


def test_lists_of_numbers_and_strings_rank_as_their_frame_does():
    frame = FRAME[["age", "job"]]
    tables = frame, frame.to_numpy().tolist()
    one, other = (pufast.rank(X, S, model="linear", random_state=0) for X in tables)
    assert_array_equal(one.order, other.order)


@pytest.mark.parametrize("filled", [0.0, 0.02])
def test_numbers_beside_many_empty_or_flag_columns_are_no_word_counts(filled):
    rng = np.random.default_rng(0)
    X = np.column_stack([4 + 3 * FRAME.age, rng.random((N, 600)) < filled])
    found = fit(X)
    assert_allclose(found.coef_, fit(X, alpha=found.alpha_).coef_, atol=1e-6)


def test_sentences_that_recur_are_still_prose():
    again = FRAME.loc[FRAME.index.repeat(6)]
    model = pufast.WPUClassifier(prior=Y.mean(), model="forest", **FEW)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*gives the label away")
        assert text_columns(model.fit(again, S.repeat(6))) == ["note"]
