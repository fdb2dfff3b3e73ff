"""The examples in the manual and in the docstrings run."""

import doctest
import re
from pathlib import Path

import pytest

from problems import CLASSIFIERS

ROOT = Path(__file__).parents[1]
# These pages' examples need a GPU or a download, or are run by the tests of their subject.
NOT_HERE = ("gpu.md", "datasets.md", "density-ratios.md")
PAGES = [
    page.relative_to(ROOT).as_posix()
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if page.name not in NOT_HERE and "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_docstrings_example_gives_what_it_shows(classifier):
    test = doctest.DocTestParser().get_doctest(classifier.__doc__, {}, classifier.__name__, None, 0)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted
    assert not result.failed
