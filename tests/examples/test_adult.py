import re
import socket
from urllib.error import URLError

import numpy as np
import pytest
from sklearn.utils import Bunch

import adult

FIELDS = {
    "age": [25, 38, 28],
    "workclass": ["Private", None, "Local-gov"],
    "fnlwgt": [1226802, 89814, 336951],
    "education": ["11th", "HS-grad", "11th"],
    "education-num": [7, 9, 7],
    "marital-status": ["Divorced"] * 3,
    "occupation": ["Sales", None, "Sales"],
    "relationship": ["Wife"] * 3,
    "race": ["Other"] * 3,
    "sex": ["Male", "Female", "Female"],
    "capital-gain": [0, 0, 7688],
    "capital-loss": [0, 0, 0],
    "hours-per-week": [40, 50, 40],
    "native-country": ["Peru"] * 3,
}


@pytest.fixture(autouse=True)
def openml(monkeypatch, tmp_path):
    """No data folder, and in place of OpenML a list of the answers that it will give."""
    answers = []

    def fetch_openml(**options):
        assert socket.getdefaulttimeout() == adult.TIMEOUT_SECONDS
        answer = answers.pop()
        if isinstance(answer, Exception):
            raise answer
        return answer

    monkeypatch.setattr(adult, "fetch_openml", fetch_openml)
    monkeypatch.setattr(adult, "USUAL_FOLDER", tmp_path / "absent")
    return answers


def three_rows(labels):
    """What fetch_openml gives without pandas: categories as codes, NaN where missing."""
    categories = {
        name: sorted(filter(None, set(values)), reverse=True)
        for name, values in FIELDS.items()
        if isinstance(values[0], str)
    }
    columns = [
        [categories[name].index(v) if v else np.nan for v in values]
        if name in categories
        else values
        for name, values in FIELDS.items()
    ]
    return Bunch(
        data=np.array(columns, float).T,
        target=np.array(labels, object),
        feature_names=list(FIELDS),
        categories=categories,
    )


@pytest.fixture
def tiny_split(monkeypatch):
    for name, value in {"N_TRAIN": 2, "N_TEST": 1, "N_TEST_POSITIVES": 1}.items():
        monkeypatch.setattr(adult, name, value)


def test_openml_rows_are_decoded_and_split(openml, tiny_split):
    openml.append(three_rows([">50K", "<=50K", ">50K"]))
    data, source = adult.find_data(None, offline=False)
    assert source == "Adult, from OpenML"
    assert (data.y_test.tolist(), data.y_train.tolist()) == ([1], [0, 1])
    assert data.X_test[0, :6].tolist() == [25, 1226802, 7, 0, 0, 40]
    columns = [data.feature_names.index(f"workclass={name}") for name in ("?", "Local-gov")]
    assert data.X_train[:, columns].tolist() == [[1, 0], [0, 1]]
    assert socket.getdefaulttimeout() is None


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(URLError("timed out"), "timed out"), (three_rows(["<=50K"] * 3), "not those of Adult")],
)
def test_without_openml_it_says_so_and_generates_data(openml, tiny_split, capsys, answer, reason):
    openml.append(answer)
    data, source = adult.find_data(None, offline=False)
    assert reason in capsys.readouterr().out
    assert "not Adult" in source
    assert data.X_train.shape == (2, 108)


def test_a_wrong_folder_is_an_error_and_not_a_fall_back(tmp_path):
    with pytest.raises(SystemExit, match=r"error: There is no file .*adult\.data"):
        adult.main([str(tmp_path)])


def test_the_table_has_every_method_and_they_beat_unlabeled_as_negative(monkeypatch, capsys):
    monkeypatch.setattr(adult, "N_TRAIN", 12000)
    monkeypatch.setattr(adult, "N_TEST", 4000)
    adult.main(["--offline"])
    output = capsys.readouterr().out
    assert "OpenML" not in output
    rows = re.findall(r"^(.+?) +([\d.]+)% +[\d.]+ +[\d.]+ ms$", output, re.MULTILINE)
    accuracy = {name: float(value) for name, value in rows}
    naive = accuracy.pop("Unlabeled as negative")
    assert list(accuracy) == ["WPU", "uPU", "nnPU", "PUSB", "SAR-PU", "PGPU", "All true labels"]
    assert min(accuracy.values()) > naive
