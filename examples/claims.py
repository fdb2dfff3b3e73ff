"""Writes a made-up table of insurance claims, in which some of the frauds have been found.

python examples/claims.py claims.csv
pufast rank claims.csv --label fraud --id claim --out ranked.csv
python examples/claims.py --answer ranked.csv 50    fills in pu_checked for the first 50 rows
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

FOUND = 0.4


def make_claims(n_rows=2000, seed=0):
    """The table, and which of its rows are truly frauds."""
    rng = np.random.default_rng(seed)
    amount, months = rng.gamma(4, 600, n_rows), rng.integers(1, 120, n_rows)
    channel = rng.choice(["agent", "phone", "web"], n_rows)
    witness = rng.random(n_rows) < 0.5
    odds = (amount - 2400) / 350 - (months - 60) / 12 + 3 * (channel == "web") - 3 * witness - 5
    truth = rng.random(n_rows) < expit(odds)
    unknown = rng.random(n_rows) < 0.05
    table = {
        "claim": pd.Series(np.arange(1, n_rows + 1)).astype(str).str.zfill(7),
        "filed": np.datetime64("2024-01-01") + rng.integers(0, 700, n_rows).astype("m8[D]"),
        "amount": amount.round(2),
        "months_insured": months,
        "age": pd.Series(rng.integers(18, 85, n_rows), dtype="Int64").mask(unknown),
        "channel": channel,
        "region": rng.choice(["north", "east", "south", "west"], n_rows),
        "witness": np.where(witness, "yes", "no"),
        "fraud": np.where(truth & (rng.random(n_rows) < FOUND), "yes", ""),
    }
    return pd.DataFrame(table), truth


def answer(path, count):
    """Does what the person who checks the rows would do."""
    table, truth = make_claims()
    rows = pd.read_csv(path, dtype=str)
    said = pd.Series(np.where(truth, "yes", "no"), table["claim"])
    rows.assign(pu_checked=rows["claim"][:count].map(said)).to_csv(path, index=False)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--answer"]:
        answer(sys.argv[2], int(sys.argv[3]))
    else:
        make_claims()[0].to_csv(sys.argv[1] if len(sys.argv) > 1 else "claims.csv", index=False)
