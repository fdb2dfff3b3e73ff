from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from pufast._cli.tables.sums import find_totals


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "name": [f"C{row}" for row in range(240)],
            "amount": rng.gamma(2, 600, 240).round(2),
            "visits": rng.integers(0, 9, 240),
            "known": (rng.random(240) < 0.2) * 1,
        }
    ).astype(object)


def total(rows, caption="Yhteensä", columns=("amount", "visits", "known")):
    return pd.DataFrame([{"name": caption} | {c: round(rows[c].sum(), 2) for c in columns}])


def groups(rows, edges=(0, 30, 31, 90, 94, 170, 240)):
    return [rows[start:stop] for start, stop in pairwise(edges)]


def below(parts):
    return [each for part in parts for each in (part, total(part, "小计"))]


LAYOUTS = {
    "last": lambda t: [t, total(t)],
    "no caption, one column": lambda t: [t, total(t, "", ["amount"])],
    "first": lambda t: [total(t), t],
    "in the middle": lambda t: [t[:77], total(t), t[77:]],
    "then a mean": lambda t: [
        t,
        total(t),
        pd.DataFrame([{"name": "Keskiarvo", "amount": round(t["amount"].mean(), 1)}]),
    ],
    "after a mean": lambda t: [
        t,
        pd.DataFrame([{"name": "Keskiarvo", "amount": round(t["amount"].mean(), 1)}]),
        total(t),
    ],
    "parts, then their total": lambda t: [t, *(total(t[at::3]) for at in range(3)), total(t)],
    "a total, then its parts": lambda t: [t, total(t), *(total(t[at::3]) for at in range(3))],
    "subtotals": lambda t: below(groups(t)),
    "subtotals and a total": lambda t: [*below(groups(t)), total(t)],
    "subtotals below a total": lambda t: [total(t), *below(groups(t))],
    "subtotals above groups": lambda t: [x for g in groups(t) for x in (total(g), g)] + [total(t)],
    "three levels": lambda t: [
        *below(groups(t)[:3]),
        total(t[:90]),
        *below(groups(t)[3:]),
        total(t[90:]),
        total(t),
    ],
    "small groups": lambda t: below(groups(t, range(0, 241, 3))),
}


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}], ids=["point", "comma"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_are_left_out(read, table, layout, style):
    whole = pd.concat(LAYOUTS[layout](table))[table.columns].astype({"amount": float})
    result = read(whole.to_csv(index=False, **style), "--id", "name")
    assert result.cells == read(table.to_csv(index=False), "--id", "name").cells
    assert f"left out {len(whole) - len(table)} row" in result.notices


def test_the_warning_names_the_row_and_the_flag_keeps_it(read, table):
    content = pd.concat([table[:9], total(table, "Razem", ["amount"]), table[9:]]).to_csv(
        index=False
    )
    assert "data row 10 ('Razem')" in read(content).notices
    assert len(read(content, "--keep-totals")["amount"]) == 241


def test_a_total_of_values_that_were_rounded_later_is_found():
    exact = np.random.default_rng(0).gamma(2, 6, 500)
    assert list(find_totals([np.append(exact, exact.sum()).round(1)])) == [500]


def test_a_total_of_gains_and_losses_is_found():
    values = np.random.default_rng(0).normal(0, 500, 500).round(2)
    assert list(find_totals([np.append(values, values.sum())])) == [500]


def test_a_row_that_repeats_another_does_not_go_with_the_total():
    values = np.append([3, 3], np.random.default_rng(0).integers(7, 100, 1000)) * 1.0
    assert list(find_totals([np.append(values, values.sum())])) == [1002]


ORDINARY = {
    "visit numbers": lambda rng, n: np.arange(n) % 3 + 1,
    "pairs": lambda rng, n: rng.gamma(2, 600, n).round(2).repeat(2)[:n],
    "counts": lambda rng, n: rng.poisson(3, n),
    "rare counts": lambda rng, n: rng.geometric(0.3, n) * (rng.random(n) < 4 / n),
    "heavy tail": lambda rng, n: rng.pareto(0.7, n).round(),
    "centred": lambda rng, n: rng.normal(size=n).round(3),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_numbers_hold_no_totals(kind):
    rng = np.random.default_rng(0)
    for rows, width in [(12, 1), (12, 3), (300, 1), (300, 2), (100, 30)] * 8:
        assert not len(find_totals([ORDINARY[kind](rng, rows) * 1.0 for _ in range(width)]))
