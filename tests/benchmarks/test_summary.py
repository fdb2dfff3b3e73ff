import pytest

import report
from glossary import terms_used
from harness import ROOT, Row, Table, faster, markdown, verdict, within
from headlines import HEADLINES, headline
from summary import Section, summary


def summary_of(*items):
    return summary([Section("new", "A new suite", list(items))])


def test_a_new_suite_gets_its_range_of_speeds_and_its_count_of_targets():
    text = summary_of(Row("quick", 1, "peer", 8, faster(2)), Row("slow", 4.6, "peer", 1))
    assert "[A new suite](#a-new-suite)" in text
    assert "between 4.6× slower and 8× faster. | 1 of 1 |" in text
    assert "| slow | 4.6× slower than peer | none |" in text
    assert "| quick |" not in text


def test_slower_work_is_listed_even_if_it_meets_its_target_but_growth_is_not():
    text = summary_of(Row("a", 3, "peer", 1, within(10)), Row("b", 9, "100 rows", 1, within(12)))
    assert "| a | 3× slower than peer | at most 10× slower | yes |" in text
    assert "| b |" not in text


def test_misses_in_tables_are_counted_and_quoted():
    lines = [["a", "0.9", "above 0.8", verdict(True)], ["b", "0.7", "above 0.8", verdict(False)]]
    across = [["Within 2", f"2.5: {verdict(False)}", f"1.5: {verdict(True)}"]]
    text = summary_of(
        Table(["Data", "AUC", "Target", "Met"], lines, "Scores:"), Table(["", "x", "y"], across)
    )
    assert "meets 2 of 4 targets" in text
    assert "| Scores: b | AUC: 0.7 | above 0.8 | **no** |" in text
    assert "| x | 2.5 | within 2 | **no** |" in text


def test_a_case_without_figures_is_named():
    assert "`a` (not run: no data)" in summary_of(Row("`a`", None, quality="not run: no data"))


def test_times_and_memory_have_their_own_columns():
    text = markdown([Row("a", 1, "b", 2), Row("c", 1e6, "d", 2e6, unit="B")])
    assert "| Our time | Compared with | Its time |" in text
    assert "| Our memory | Compared with | Its memory |" in text


def test_a_page_explains_only_the_terms_it_uses():
    assert "**Hardest first**" in terms_used("| Hardest first |")
    assert not terms_used("| Other |")


@pytest.mark.parametrize("module", HEADLINES)
def test_a_headline_finds_its_figures_in_the_stored_results_and_does_without_them(module):
    cases = report.stored(ROOT / "benchmarks" / "results", module).values()
    items = [report.decode(item) for case in cases for item in case["items"]]
    assert any(map(str.isdigit, HEADLINES[module](items)))
    assert headline(module, []) == "See the section's tables."
