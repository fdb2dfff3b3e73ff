import datetime
import errno
import os
import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import model_selection as splitters
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import pufast
from pufast import _methods, _saving
from pufast.active import ActiveLearner
from pufast.density_ratio import KMM
from saving.kinds import KINDS, answers, as_form, fitted, many_labels, same, table, training


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pufast"


def reloaded(model, path):
    pufast.save(model, path)
    return pufast.load(path)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_whole_and_predicts_the_same_bits(kind, path):
    model, X = fitted(kind), as_form(table(50, 2), KINDS[kind][0])
    loaded, written = reloaded(model, path), path.read_bytes()
    assert same(loaded, model)
    assert same(loaded.get_params(), model.get_params())
    expected = answers(model, X)
    assert same(answers(loaded, X), expected)
    assert same(answers(pickle.loads(pickle.dumps(loaded)), X), expected)
    for again in (model, loaded):  # by now each has filled its caches
        pufast.save(again, path)
        assert path.read_bytes() == written


@pytest.mark.parametrize(
    "form", [scipy.sparse.csr_array, np.asfortranarray, np.float32, pd.DataFrame]
)
def test_each_layout_of_the_centres_predicts_the_same_bits(form, path):
    X, y = training("array")
    model = pufast.UPUClassifier(prior=0.5, model="rbf", n_components=20, random_state=0).fit(
        form(X), y
    )
    assert same(answers(reloaded(model, path), form(X)), answers(model, form(X)))


def test_two_equal_fits_give_equal_files(tmp_path):
    for name in "ab":
        pufast.save(KINDS["upu-rbf-sparse"][1](), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    "labels",
    [
        np.array([0, 1], np.uint8),
        np.array([-1, 1], ">i4"),
        np.array([0, 1], np.float32),
        np.array([False, True]),
        np.array(["", "já"]),
        np.array([b"no", b"yes"]),
        np.array(["no", "yes"], object),
        np.array([0, 2**70], object),
        np.array([False, True], object),
    ],
    ids=repr,
)
def test_labels_keep_their_dtype(labels, path):
    X, y = training("array")
    model = pufast.UPUClassifier(prior=0.5, pos_label=labels[1]).fit(X, labels[y])
    loaded = reloaded(model, path)
    assert same(loaded, model)
    assert same(loaded.predict(X), model.predict(X))


def test_labels_that_a_file_cannot_hold_are_refused(path):
    X, y = training("array")
    model = pufast.UPUClassifier(prior=0.5)
    with pytest.warns(UserWarning, match="rarer value"):
        model.fit(X, np.array([datetime.date(2000, 1, 1), datetime.date(2001, 1, 1)])[y])
    with pytest.raises(ValueError, match=r"labels are no plain numbers or text.*pickle"):
        pufast.save(model, path)


def used(source):
    source.normal()
    return source


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("random_state", used(np.random.RandomState(3))),
        ("random_state", used(np.random.default_rng(3))),
        ("random_state", np.int32(3)),
        ("prior", np.float32(0.5)),
        ("prior", fitted("wpu-linear")._prior_estimate),
        ("cv", [(np.arange(0, 240, 2), np.arange(1, 240, 2))]),
        ("cv", splitters.KFold(3, shuffle=True, random_state=np.random.RandomState(0))),
        ("cv", splitters.GroupKFold(3)),
        ("cv", splitters.StratifiedGroupKFold(3)),
        ("cv", splitters.ShuffleSplit(2, test_size=0.3)),
        ("cv", splitters.StratifiedShuffleSplit(2, train_size=100)),
        ("cv", splitters.GroupShuffleSplit(2)),
        ("cv", splitters.TimeSeriesSplit(2, gap=3)),
        ("propensity_features", slice(None, -1)),
        ("propensity_features", range(2)),
        ("propensity_features", ("a", "c")),
        ("propensity_features", np.array([True, False, True])),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_arguments_are_kept(name, value, path):
    model = deepcopy(fitted("sarpu-learned")).set_params(**{name: value})
    assert same(reloaded(model, path), model)


@pytest.mark.parametrize("columns", [pd.Index(["a", "c"]), pd.Series(["a", "c"]), {"c", "a"}])
def test_a_collection_of_columns_becomes_a_list(columns, path):
    model = deepcopy(fitted("sarpu-learned")).set_params(propensity_features=columns)
    assert reloaded(model, path).propensity_features == ["a", "c"]


def test_a_loaded_model_refits_as_the_original_does(path):
    X, y = training("array")
    source = np.random.RandomState(0)
    model = pufast.UPUClassifier(prior=0.5, model="rbf", n_components=5, random_state=source)
    loaded = reloaded(model.fit(X, y), path)
    assert same(clone(loaded).fit(X, y), model.fit(X, y))


def _endless():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("name", "value", "default"),
    [
        ("cv", splitters.RepeatedKFold(), 5),
        ("cv", iter([]), 5),
        ("cv", _endless(), 5),
        ("random_state", np.random.Generator(np.random.Philox(0)), None),
        ("random_state", np.random.RandomState(np.random.PCG64(0)), None),
    ],
    ids=["splitter", "iterator", "endless", "philox", "pcg"],
)
def test_an_argument_that_cannot_be_kept_is_reset_with_a_warning(name, value, default, path):
    model, X = deepcopy(fitted("wpu-linear")).set_params(**{name: value}), training("array")[0]
    with pytest.warns(UserWarning, match=f"{name}={default} is saved instead") as caught:
        loaded = reloaded(model, path)
    assert [each.filename for each in caught] == [__file__]
    assert getattr(loaded, name) == default
    assert getattr(model, name) is value
    assert same(answers(loaded, X), answers(model, X))


def test_a_fitted_kmm_argument_keeps_its_settings(path):
    model = deepcopy(fitted("pgpu-linear")).set_params(kmm=fitted("kmm"))
    assert same(reloaded(model, path).kmm, KMM(n_components=6, random_state=0))


@pytest.mark.parametrize("name", ["owner", "encoder"])
def test_an_added_attribute_is_not_lost_silently(name, path):
    model = deepcopy(fitted("wpu-linear"))
    setattr(model, name, "sales")
    with pytest.warns(UserWarning, match=f"{name} .*of this WPUClassifier is not saved"):
        assert same(reloaded(model, path), fitted("wpu-linear"))


def test_an_odd_column_name_becomes_text(path):
    model = deepcopy(fitted("auto-attributes"))
    model.propensity_columns_ = (("a", 1), pd.Timestamp("2020-01-01"))
    with pytest.warns(UserWarning, match="saved as text"):
        assert reloaded(model, path).propensity_columns_ == (("a", 1), "2020-01-01 00:00:00")


def test_json_can_be_kept_beside_the_model(path):
    extra = {"record": "wpu", "names": ['"[' * 100, "\\", "é"], "more": {"tuple": [1.5, None]}}
    _saving.write(fitted("wpu-linear"), path, extra)
    model, found = _saving.read(path)
    assert found == extra
    assert same(model, pufast.load(str(path)))
    pufast.save(model, path)
    assert _saving.read(path)[1] is None


@pytest.mark.parametrize("background", ["all", "unlabeled", "labeled"])
@pytest.mark.parametrize("kind", _methods.MODELS)
def test_many_labels_are_kept_with_every_model_and_background(kind, background, path):
    form = "text" if kind == "ensemble" else "frame"
    small = {"rbf": {"n_components": 6}, "trees": {"max_iter": 4}}.get(kind, {})
    estimator = pufast.NNPUClassifier(model=kind, **small)
    model = many_labels(form, estimator=estimator, background=background, prior=0.4)
    loaded, X = reloaded(model, path), as_form(table(20, 2), form)
    assert same(loaded, model)
    assert loaded.skipped_ == ("rare",)
    assert same(answers(loaded, X), answers(model, X))


@pytest.mark.parametrize("method", _methods.METHODS, ids=lambda method: method.name)
def test_many_labels_are_kept_with_every_method_and_its_settings(method, path):
    estimator = _methods.load(method.home)(random_state=7, cv=splitters.KFold(3))
    model = many_labels("array", estimator=estimator)
    assert same(reloaded(model, path), model)


@pytest.mark.parametrize(
    ("prior", "kept"),
    [
        (np.array([0.5, 0.1, 0.3]), None),
        ((0.5, "auto", fitted("wpu-linear")._prior_estimate), None),
        ({2: 0.3, 0: fitted("wpu-linear")._prior_estimate}, None),
        (pd.Series({"other": 0.3, "first": 0.5}), {"other": 0.3, "first": 0.5}),
    ],
    ids=["array", "tuple", "dict", "series"],
)
def test_each_labels_prior_is_kept(prior, kept, path):
    model = deepcopy(fitted("multi-label-named")).set_params(prior=prior)
    assert same(reloaded(model, path).prior, kept or prior)


def test_an_argument_that_many_labels_lose_is_named_once(path):
    estimator = pufast.UPUClassifier(cv=splitters.RepeatedKFold(n_splits=2, n_repeats=1))
    with pytest.warns(UserWarning, match="cv=5 is saved instead") as caught:
        loaded = reloaded(many_labels("array", estimator=estimator, prior=0.4), path)
    assert (len(caught), loaded.estimator.cv) == (1, 5)


class Subclass(pufast.UPUClassifier):
    pass


def test_what_cannot_be_saved_is_refused_with_the_cure_and_the_old_file_stays(path):
    X, y = training("array")
    broken = deepcopy(fitted("wpu-linear"))
    broken.prior_ = np.nan
    outside = pufast.WPUClassifier(estimator=LogisticRegression())
    path.write_bytes(b"old")
    for model, error, message in [
        (pufast.UPUClassifier(), NotFittedError, "Call fit first"),
        (KMM(), NotFittedError, "Call fit first"),
        (
            pufast.WPUClassifier(prior=0.5, estimator=LogisticRegression()).fit(X, y),
            ValueError,
            "outside estimator.*pickle or joblib",
        ),
        (Subclass(prior=0.5).fit(X, y), ValueError, "subclass.*pickle or joblib"),
        (make_pipeline(fitted("wpu-linear")), ValueError, "Pipeline.*pickle or joblib"),
        (pufast.MultiLabelPUClassifier(), NotFittedError, "Call fit first"),
        (
            many_labels("array", estimator=outside, prior=0.4),
            ValueError,
            "outside estimator.*pickle or joblib",
        ),
        (many_labels("array", estimator=Subclass(), prior=0.4), ValueError, "subclass.*pickle"),
        (ActiveLearner(), ValueError, "Save its estimator_"),
        (broken, ValueError, "prior_ is nan"),
        (str(path), TypeError, "model comes first"),
    ]:
        with pytest.raises(error, match=message):
            pufast.save(model, path)
    assert path.read_bytes() == b"old"


def test_a_network_is_sent_to_torch_save(path):
    pytest.importorskip("torch")
    from pufast.torch import NeuralPUClassifier

    with pytest.raises(ValueError, match=r"torch\.save"):
        pufast.save(NeuralPUClassifier(), path)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(failure, path, monkeypatch):
    def fail(descriptor):
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        pufast.save(fitted("wpu-linear"), path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]


def test_a_path_must_be_a_name(path):
    with pytest.raises(TypeError, match="file's name"):
        pufast.load(0)
    with pytest.raises(FileNotFoundError):
        pufast.load(path)
