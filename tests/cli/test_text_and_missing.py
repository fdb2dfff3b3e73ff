"""--text and --missing, and the guesses that they overrule, give Python's answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pufast as library

N, RNG = 400, np.random.default_rng(0)
FAKE = RNG.random(N) < 0.25
WORDS = RNG.choice([f"word{at}" for at in range(40)], (N, 8))
WORDS[FAKE, 2] = "superb"
Y = (FAKE & (RNG.random(N) < 0.5)).astype(int)
X = pd.DataFrame({"review": [*map(" ".join, WORDS)], "stars": (RNG.normal(size=N) + FAKE).round(2)})
X.loc[:4, "review"] = None
GAPS = np.arange(N) % 25 == 7


def write(frame):
    frame.assign(fake=Y).to_csv("t.csv", index=False)


def predicted(pufast, path="model.pufast"):
    run = pufast(f"predict {path} t.csv --out scored.csv --json")
    return pd.read_csv("scored.csv").pu_score, run.json["warnings"]


def test_rank_learns_from_prose_as_python_does(pufast):
    write(X)
    flags = "--label fake --prior 0.25 --out ranked.csv --save model.pufast --report r.html --json"
    found = pufast(f"rank t.csv {flags}").json
    assert (found["columns"], found["warnings"]) == ({"review": "text", "stars": "number"}, [])
    ranking = library.rank(X, Y, prior=0.25, random_state=0)
    assert_array_equal(pd.read_csv("ranked.csv").stars, X.stars[ranking.order])
    assert FAKE[ranking.order[:30]].all()
    library.save(ranking.model, "python.pufast")
    for path in "model.pufast", "python.pufast":
        assert_allclose(predicted(pufast, path)[0], ranking.model.decision_function(X))


def test_a_linear_model_needs_the_text_named(pufast):
    write(X)
    line = "fit t.csv --label fake --prior 0.25 --method wpu --out model.pufast --json"
    assert "or to --text to learn from its words" in pufast(line).json["warnings"][0]
    assert pufast(f"{line} --report r.html --text REVIEW").json["warnings"] == []
    model = library.WPUClassifier(prior=0.25, text=["review"], random_state=0).fit(X, Y)
    assert_allclose(predicted(pufast)[0], model.decision_function(X))


def test_text_in_two_files(pufast):
    X[Y == 1].to_csv("known.csv", index=False)
    X[Y == 0].to_csv("rest.csv", index=False)
    found = pufast("prior known.csv --unlabeled rest.csv --scenario censoring --text review --json")
    assert found.json["prior"] == pytest.approx(FAKE.mean(), abs=0.05)


def test_a_column_cannot_be_text_and_something_else(pufast):
    write(X)
    run = pufast("prior t.csv --label fake --text review --categorical review")
    assert run.status == 2
    assert "'review' is given to --text and to another flag" in run.err


@pytest.mark.parametrize(
    ("cell", "flags"),
    [
        (-9999, ""),
        (-99999999, ""),
        (-3.4e38, ""),
        (-3.4e38, "--missing -1e9 -3.4e38"),
        (-1.5, "--missing -1.50"),
        ("unknown", "--missing - unknown"),
    ],
)
def test_missing_values_in_fit_and_predict(pufast, cell, flags):
    numbers = pd.DataFrame({"stars": X.stars.mask(X.stars == -1.5, 0)})
    write(numbers.astype(object).mask(GAPS[:, None], cell))
    line = f"fit {flags} t.csv --label fake --prior 0.25 --method wpu --out model.pufast --json"
    said, (scores, later) = pufast(line).json["warnings"], predicted(pufast)
    gapped = numbers.mask(GAPS[:, None])
    model = library.WPUClassifier(prior=0.25, random_state=0).fit(gapped, Y)
    assert_allclose(scores, model.decision_function(gapped))
    warning = (
        f"The table has {cell} in column 'stars', far from the other values, and that is taken as "
        "missing. Fit with --missing to name the codes yourself, or with --missing NA to keep them "
        "as numbers."
    )
    assert said == later == ([] if flags else [warning])


def test_the_guess_can_be_turned_off(pufast):
    write(X[["stars"]].mask(GAPS[:, None], -9999))
    line = "fit t.csv --label fake --prior 0.25 --method wpu --out model.pufast --json --missing NA"
    said = pufast(line).json["warnings"]
    assert "variance of column 'stars'" in said[0]
    assert said[0].endswith("or choose --model ensemble.")
