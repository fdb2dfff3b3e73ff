import csv
from functools import partial

import numpy as np
import pytest

import real_data
from pufast.datasets import load_adult

TRAIN = (
    "31, Private, 120500, Masters, 14, Divorced, Sales, Unmarried, White, Female, 900, 0, 45, "
    "Canada, >50K\n"
    "64, ?, 88001, 9th, 5, Widowed, ?, Not-in-family, Black, Male, 0, 120, 10, ?, <=50K\n"
)
TEST = "|1x3 Cross validator\n" + TRAIN.replace("K\n", "K.\n")
HEADER = (
    "age,workclass,fnlwgt,education,educational-num,marital_status,occupation,relationship,race,"
    "gender,capital.gain,capital.loss,hours per week,native-country,income\n"
)


def load(folder, train):
    (folder / "adult.data").write_bytes(train if isinstance(train, bytes) else train.encode())
    (folder / "adult.test").write_text(TEST)
    return load_adult(folder)


def test_values_land_in_the_named_columns(tmp_path):
    data = load(tmp_path, TRAIN)
    assert data.X_train.shape == (2, 108)
    assert data.X_train.dtype == np.float64
    assert data.X_train.flags.c_contiguous
    second = zip(data.feature_names, data.X_train[1], strict=True)
    assert {name: value for name, value in second if value} == {
        "age": 64,
        "fnlwgt": 88001,
        "education-num": 5,
        "capital-loss": 120,
        "hours-per-week": 10,
        "workclass=?": 1,
        "education=9th": 1,
        "marital-status=Widowed": 1,
        "occupation=?": 1,
        "relationship=Not-in-family": 1,
        "race=Black": 1,
        "sex=Male": 1,
        "native-country=?": 1,
    }
    assert data.y_train.tolist() == data.y_test.tolist() == [1, 0]
    np.testing.assert_array_equal(data.X_test, data.X_train)


SAME_DATA = {
    "crlf": TRAIN.replace("\n", "\r\n"),
    "cr": TRAIN.replace("\n", "\r"),
    "bom": TRAIN.encode("utf-8-sig"),
    "utf-16": TRAIN.encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + TRAIN).encode("utf-16-be"),
    "a note in cp1252": ("|Zählung – 1994\n" + TRAIN).encode("cp1252"),
    "no-break spaces": TRAIN.replace(", ", ",\xa0"),
    "semicolons": TRAIN.replace(", ", ";"),
    "tabs": TRAIN.replace(", ", "\t"),
    "quotes": TRAIN.replace("Private", '"Private"'),
    "empty rows": "\n" + TRAIN + ",,,,\n  \n",
    "trailing commas": TRAIN.replace("\n", ",\n"),
    "header": HEADER + TRAIN,
    "exponents": TRAIN.replace("120500", "1.205E+05"),
    "upper case": TRAIN.upper(),
    "blank for missing": TRAIN.replace("?", ""),
    "floats": TRAIN.replace("31,", "31.0,"),
}


@pytest.mark.parametrize("text", SAME_DATA.values(), ids=SAME_DATA)
def test_other_ways_of_saving_give_the_same_table(tmp_path, text):
    data = load(tmp_path, text)
    np.testing.assert_array_equal(data.X_train, data.X_test)
    np.testing.assert_array_equal(data.y_train, data.y_test)


DAMAGED = {
    "line 2: a row has 15 .* has 13": TRAIN[:-12],
    "line 1: a row has 15 .* has 16": TRAIN.replace("120500", "120,500"),
    "line 2: fnlwgt is '88.000'": TRAIN.replace("88001", "88.000"),
    "line 3: age is 'inf'": "\n" + TRAIN.replace("64", "inf"),
    "line 2: age is '#N/A'": TRAIN.replace("64", "#N/A"),
    "line 1: age is ''": TRAIN[2:],
    "line 2: race is 'Blak', but must be one of .*Black": TRAIN.replace("Black", "Blak"),
    "line 2: the label is '<=5'": TRAIN[:-3],
    "line 1: a row has 15 .* has 2": TRAIN.replace("Private", '"Private'),
    "line 1: it cannot be split": '"' + TRAIN * 1000,
    "line 1: the header has capital-loss": HEADER.replace("gain", "loss") + TRAIN,
    "line 1: (a row has|it cannot)": bytes(range(14, 256)),
    "has no rows": "\n",
}


@pytest.mark.parametrize(("message", "text"), DAMAGED.items(), ids=DAMAGED)
def test_damage_is_reported_with_file_line_and_cure(tmp_path, message, text, request):
    request.addfinalizer(partial(csv.field_size_limit, csv.field_size_limit(2**17)))  # the default
    with pytest.raises(ValueError, match=f"adult.data,? {message}.*fresh copy"):
        load(tmp_path, text)


def test_a_missing_file_is_named(tmp_path):
    (tmp_path / "adult.data").write_text(TRAIN)
    with pytest.raises(FileNotFoundError, match=r"no file .*adult\.test\. Give the folder"):
        load_adult(tmp_path)


def test_the_published_files(data_folder):
    data = load_adult(data_folder / "adult")
    assert (len(data.X_train), data.y_train.sum()) == (32561, 7841)
    assert (len(data.X_test), data.y_test.sum()) == (16281, 3846)
    assert (data.X_train[:, 6:].sum(axis=1) == 8).all()
    assert data.X_train.any(axis=0).all()
    unknown = [name.endswith("?") for name in data.feature_names]
    assert data.X_train[:, unknown].any(axis=1).sum() == 2399


@pytest.mark.parametrize(
    ("name", "shape", "positives"),
    [
        ("adult", (48842, 108), 11687),
        ("breast_cancer_wisconsin", (683, 9), 239),
        ("image_segmentation", (2310, 19), 990),
        ("mushroom", (8124, 117), 3916),
        ("splice", (3175, 240), 1648),
        ("shuttle", (58000, 9), 45586),
        ("skin", (245057, 3), 50859),
        ("sms_spam", (5574, 8713), 747),
    ],
)
def test_real_data_matches_the_published_counts(data_folder, name, shape, positives):
    X, y = real_data.load(name, data_folder)
    assert (X.shape, y.shape, y.sum()) == (shape, shape[:1], positives)
