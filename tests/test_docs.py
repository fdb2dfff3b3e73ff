"""The examples in the manual and in the docstrings run."""

import doctest
import pkgutil
import re
import runpy
import shlex
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import pufast
from pufast._cli import main

ROOT = Path(__file__).parents[1]
PAGES = [
    page.relative_to(ROOT).as_posix()
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if page.name != "gpu.md" and "```python" in page.read_text("utf-8")
]
EXTRAS = {"pufast.torch": "torch", "pufast.dask": "dask"}


def documented():
    """Every public class and function whose docstring has an example."""
    inner = [module.name for module in pkgutil.iter_modules(pufast.__path__, "pufast.")]
    for name in ["pufast", *(name for name in inner if "._" not in name)]:
        if name in EXTRAS and find_spec(EXTRAS[name]) is None:
            continue
        module = import_module(name)
        for member in module.__all__:
            item = getattr(module, member)
            if callable(item) and ">>>" in item.__doc__:
                yield pytest.param(module, item, id=f"{name}.{member}")


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    code = "\n".join(examples)
    for module, library in EXTRAS.items():
        if module in code:
            pytest.importorskip(library)
    exec(code, {})


@pytest.mark.parametrize(
    ("name", "table"), [("command-line", "claims"), ("tutorial", "tumours"), ("audit", "claims")]
)
def test_a_pages_commands_run(name, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    lines = re.findall(rf"^\$ (.*{table}\.(?:csv|py).*)", page, re.M)
    assert len(lines) > 2
    for program, *arguments in map(shlex.split, lines):
        if program == "pufast":
            assert main(arguments) == 0
        else:
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")


@pytest.mark.parametrize(("module", "item"), list(documented()))
def test_a_docstrings_example_gives_what_it_shows(module, item):
    names = {name: getattr(module, name) for name in module.__all__}
    test = doctest.DocTestParser().get_doctest(item.__doc__, names, item.__name__, None, 0)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted
    assert not result.failed
