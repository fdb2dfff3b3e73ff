"""Files with a valid checksum, and content that no fit gives."""

import os
import random
import sys
import warnings
from copy import deepcopy
from operator import setitem

import numpy as np
import pytest

import pufast
from pufast._cli import main
from pufast._data.stored import Record
from pufast._saving.container import frame
from pufast._saving.migrations import current_version
from pufast._saving.registry import REGISTRY
from pufast._saving.values import Writer
from saving.kinds import (
    CURRENT,
    KINDS,
    answers,
    as_form,
    opened,
    record_of,
    records_in,
    same,
    table,
)

ROUNDS = 40 * (25 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 1)


@pytest.fixture
def load_json(tmp_path):
    def load(document, *arrays):
        path = tmp_path / "model.pufast"
        path.unlink(missing_ok=True)  # overwriting would wait for the disk
        path.write_bytes(b"".join(frame(current_version(), document, arrays)))
        return pufast.load(path)

    return load


@pytest.fixture
def load(load_json):
    def load(record):
        writer = Writer()
        return load_json({"pufast": "", "model": writer(record), "extra": None}, *writer.arrays)

    return load


def first(record, tag):
    return next(each for each in records_in(record) if each.tag == tag)


def with_last(value):
    def change(array):
        array.flat[-1] = value
        return array

    return change


@pytest.mark.parametrize(
    ("kind", "tag", "name", "change", "message"),
    [
        (
            "wpu-linear",
            "linear",
            "coef",
            lambda a: a[1:],
            r"scorer\.coef has shape|fill has shape",
        ),
        ("wpu-linear", "linear", "coef", with_last(np.nan), "coef holds nan"),
        ("wpu-linear", "linear", "fill", np.float32, "should be an array of float64"),
        ("wpu-linear", "linear", "fill", list, "should be an array of float64"),
        ("wpu-linear", "wpu", "predict", lambda _: 1, "unknown field 'predict'"),
        ("wpu-linear", "wpu", "__class__", lambda _: 1, "unknown field '__class__'"),
        ("wpu-linear", "linear", "coded", lambda _: True, "unknown field 'coded'"),
        ("wpu-linear", "wpu", "n_features_in_", lambda _: 10**15, "do not fit its columns"),
        ("wpu-linear", "wpu", "label_frequency_", lambda _: 0.0, "should be a number in"),
        ("wpu-linear", "wpu", "classes_", np.flip, "not two sorted values"),
        ("wpu-linear", "wpu", "sign", lambda sign: -sign, "not its positive class"),
        ("wpu-linear", "wpu", "device", lambda _: "tpu", "device is unknown"),
        ("wpu-linear", "wpu", "n_jobs", lambda _: "all", "not a number of threads"),
        ("wpu-linear", "wpu", "scorer", lambda _: None, "should be a record of 'linear'"),
        ("upu-frame", "encoder", "features", lambda each: each[1:], "features has shape"),
        ("upu-frame", "feature", "kind", lambda _: "category", "only categories have levels"),
        ("upu-frame", "levels", "names", lambda names: names[1:], "do not fit its columns"),
        ("upu-frame", "levels", "names", lambda names: names[:1] * 3, "level is repeated"),
        ("upu-rbf-sparse", "nystrom", "gamma", lambda gamma: -gamma, "should be a number in"),
        ("upu-rbf-sparse", "nystrom", "whitening", with_last(1e300), "holds 1e"),
        ("upu-rbf-sparse", "kernel", "coef", lambda a: a[1:], "6 coefficients, not 7"),
        ("upu-rbf-sparse", "csr", "indices", with_last(3), "column is out of range"),
        ("upu-rbf-sparse", "csr", "indices", np.zeros_like, "repeated or out of order"),
        ("upu-rbf-sparse", "csr", "indptr", with_last(10**6), "do not divide its entries"),
        ("upu-rbf-sparse", "importances", "mass", lambda _: None, "importances are incomplete"),
        ("nnpu-trees", "forest", "children", lambda a: a + 10**6, "child is out of range"),
        ("nnpu-trees", "forest", "children", np.zeros_like, "child comes before its parent"),
        ("nnpu-trees", "forest", "roots", np.zeros_like, "do not form trees"),
        ("nnpu-trees", "forest", "column", lambda a: a + 5 * (a >= 0).astype(a.dtype), "X lacks"),
        ("nnpu-trees", "forest", "value", with_last(1e308), "leaf is absurd"),
        ("nnpu-trees", "forest", "set_starts", with_last(10**6), "sets are unsound"),
        ("sarpu-given", "random-state", "pos", lambda _: -1, "should be an integer in"),
        ("kliep", "kliep", "n_features_in_", lambda n: n + 1, "centres do not fit X"),
        (
            "multi-label-named",
            "multi-label",
            "estimators_",
            lambda each: each[1:],
            "estimators_ has shape",
        ),
        (
            "multi-label-named",
            "multi-label",
            "estimators_",
            lambda _: [None] * 3,
            "has no fitted label",
        ),
        (
            "multi-label-named",
            "multi-label",
            "estimators_",
            lambda each: each[::-1],
            "priors are not those of its",
        ),
        (
            "multi-label-named",
            "multi-label",
            "estimators_",
            lambda each: [record_of("multi-label-named"), *each[1:]],
            "should be a record of 'auto'",
        ),
        ("multi-label-named", "multi-label", "labels_", with_last("first"), "a label is repeated"),
        ("multi-label-named", "multi-label", "classes_", np.flip, "not its labels' positions"),
        (
            "multi-label-named",
            "multi-label",
            "prior_",
            lambda a: a * [1, 0, 1],
            "skipped label's prior is 0 or 1",
        ),
        (
            "multi-label-named",
            "multi-label",
            "feature_names_in_",
            np.flip,
            "columns are not those of its",
        ),
        (
            "multi-label-named",
            "multi-label",
            "estimator",
            lambda _: record_of("upu-frame"),
            "should be a record of 'auto-settings'",
        ),
        (
            "multi-label-named",
            "levels",
            "names",
            lambda names: names[::-1],
            "differ in .* how they read X",
        ),
        (
            "multi-label-named",
            "priors-by-label",
            "priors",
            lambda each: each[1:],
            "priors has shape",
        ),
    ],
)
def test_inconsistent_content_is_refused_at_load(kind, tag, name, change, message, load):
    record = record_of(kind)
    fields = first(record, tag).fields
    fields[name] = change(fields.get(name))
    with pytest.raises(ValueError, match=f"holds no valid model.*(?:{message})"):
        load(record)


def test_a_missing_field_is_refused(load):
    record = record_of("wpu-linear")
    del record.fields["scorer"]
    with pytest.raises(ValueError, match="lacks the field 'scorer'"):
        load(record)


def test_an_argument_that_an_older_release_lacked_takes_its_default(load):
    record = record_of("wpu-rescaled")
    del record.fields["max_iter"], record.fields["weighted"]
    model, X = load(record), as_form(table(6, 2), "named")
    assert (model.max_iter, model.weighted) == (200, True)
    assert same(answers(model, X), answers(load(record_of("wpu-rescaled")), X))


def test_a_tag_is_never_imported(load):
    record = record_of("wpu-linear")
    record.fields["cv"] = Record("this.s", {})
    with pytest.raises(ValueError, match=r"model\.cv is a record of 'this\.s'"):
        load(record)
    with pytest.raises(ValueError, match=r"'this\.s', is unknown.* if that is newer, upgrade"):
        load(Record("this.s", {}))
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("layout", "data", "message"),
    [
        ({"shape": [10**12]}, bytes(8), "absurd size"),
        ({"shape": [0, 10**30]}, b"", "absurd size"),
        ({"shape": [-1]}, bytes(8), "malformed shape"),
        ({"dtype": "|O"}, bytes(8), "unknown dtype"),
        ({"offset": 8}, bytes(16), "does not start where"),
        ({}, bytes(16), "belong to no array"),
        ({"dtype": "<U1"}, b"\xff" * 4, "no such value"),
        ({"dtype": "|b1"}, b"\x02", "no such value"),
    ],
)
def test_an_array_must_be_what_its_bytes_hold(layout, data, message, load_json):
    node = {"array": {"dtype": "<f8", "shape": [1], "order": "C", "offset": 0} | layout}
    with pytest.raises(ValueError, match=message):
        load_json({"pufast": "", "model": node, "extra": None}, data)


ATOMS = [None, True, False, 0, 1, -1, 7, 10**400, 0.0, -1.0, 0.5, 1e308, 5e-324, "", "auto", []]
VALUES = [*ATOMS, np.nan, np.inf, (), b"x", np.float32(2), np.zeros(0), np.ones((2, 2))]


def changed_array(array, rng):
    if array.dtype.kind in "fiu" and array.size and rng.random() < 0.6:
        odd = [np.nan, np.inf, 1e308, -1e308, 1e99, 1e-320] if array.dtype.kind == "f" else []
        where = rng.choice([slice(None), rng.randrange(array.size)])
        with np.errstate(all="ignore"):
            value = np.array(rng.choice([*odd, 0, -1, 1, 2, 5, 2**31 - 1])).astype(array.dtype)
        array.flat[where] = value
        return array
    others = array[1:], array[:0], array[::-1], array.T, array.ravel(), array.astype(str)
    return rng.choice([*others, np.concatenate([array, array]), array.ravel().astype(object)])


def change_record(model, donors, rng):
    record = rng.choice(list(records_in(model)))
    arguments = getattr(REGISTRY.get(record.tag), "arguments", ())
    names = [name for name in record.fields if name not in arguments or rng.random() < 0.1]
    name, luck = rng.choice(names or ["other"]), rng.random()
    old = record.fields.get(name)
    if luck < 0.05:
        record.tag = rng.choice(list(REGISTRY))
    elif luck < 0.1:
        record.fields.pop(name, None)
    elif luck < 0.35:  # sound in itself, but another model's
        alike = [each.fields[name] for each in donors if name in each.fields]
        record.fields[name] = deepcopy(rng.choice(alike or donors))
    elif luck < 0.9 and isinstance(old, np.ndarray):
        record.fields[name] = changed_array(old, rng)
    elif luck < 0.7 and isinstance(old, tuple):
        record.fields[name] = rng.choice([old[1:], old[::-1], old + old, list(old)])
    else:
        record.fields[name] = deepcopy(rng.choice(VALUES))


def slots(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from slots(node[key])


def is_refused(load, X):
    """Otherwise it must predict finite values, or say why it cannot read these rows."""
    try:
        model = load()
    except ValueError as error:
        model, message = None, str(error)
    if model is None:
        assert "model.pufast holds no valid model" in message
        return True
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X .* feature names")
        try:
            found = answers(model, X)
        except ValueError as error:
            found, message = None, str(error)
    if found is None:
        assert any(
            words in message for words in ("of X", "X has", "feature names", "given", "'exact'")
        )
    for name, value in (found or {}).items():
        assert value.dtype.kind != "f" or np.isfinite(value).all(), name
    return False


@pytest.fixture(scope="module")
def donors():
    return [record for kind in KINDS for record in records_in(record_of(kind))]


@pytest.mark.parametrize("kind", KINDS)
def test_fuzzed_records_are_refused_or_predict(kind, load, donors):
    rng, X, refused = random.Random(kind), as_form(table(6, 2), KINDS[kind][0]), 0
    for _ in range(ROUNDS):
        record = record_of(kind)
        change_record(record, donors, rng)
        refused += is_refused(lambda record=record: load(record), X)
    assert ROUNDS / 3 < refused < ROUNDS


@pytest.mark.parametrize("kind", ["upu-rbf-sparse", "auto-trees", "auto-attributes", "kmm"])
def test_fuzzed_array_bytes_are_refused_or_predict(kind, load_json):
    rng, X, refused = random.Random(kind), as_form(table(6, 2), KINDS[kind][0]), 0
    document, sound = opened(CURRENT / f"{kind}.pufast")
    for _ in range(ROUNDS):
        data = bytearray(sound)
        for _ in range(rng.choice([1, 4, 40])):
            data[rng.randrange(len(data))] = rng.choice([0, 127, 255, rng.randrange(256)])
        refused += is_refused(lambda data=data: load_json(document, data), X)
    assert 0 < refused < ROUNDS


def test_a_fuzzed_account_of_the_columns_is_refused_or_predicts(tmp_path, capsys):
    rng, folder, refused = random.Random(0), CURRENT / "command-line", 0
    for at in range(2 * ROUNDS):
        document, data = opened(folder / "model.pufast")
        places = list(slots(document["extra"]))
        other, key = rng.choice(places)
        value = rng.choice([*ATOMS, {}, "date", "number", "category", "mark", *[other[key]] * 8])
        setitem(*rng.choice(places), deepcopy(value))
        (path := tmp_path / str(at)).write_bytes(
            b"".join(frame(current_version(), document, [data]))
        )
        status = main(["predict", str(path), str(folder / "new.csv"), "--out", os.devnull])
        assert status == 0 or "error: " in capsys.readouterr().err
        refused += status != 0
    assert 0 < refused < 2 * ROUNDS


@pytest.mark.parametrize("kind", ["upu-frame", "pgpu-linear", "kliep"])
def test_fuzzed_json_is_refused_or_predicts(kind, load_json):
    rng, X, refused = random.Random(kind), as_form(table(6, 2), KINDS[kind][0]), 0
    for _ in range(3 * ROUNDS):
        document, data = opened(CURRENT / f"{kind}.pufast")
        places = list(slots(document["model"]))
        other, key = rng.choice(places)
        value = rng.choice([*ATOMS, {}, {"float": "nan"}, {"bytes": "zz"}, *[other[key]] * 8])
        setitem(*rng.choice(places), deepcopy(value))
        refused += is_refused(lambda document=document, data=data: load_json(document, data), X)
    assert ROUNDS < refused < 3 * ROUNDS
