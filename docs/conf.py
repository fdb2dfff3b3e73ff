"""The manual as a site, which `./run docs` builds."""

import pkgutil
import re
from pathlib import Path

import pufast

project = "pufast"
release = pufast.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
default_role = "literal"

html_theme = "furo"
html_title = f"pufast {release}"
html_show_copyright = html_copy_source = False

autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, Module, Sampler, tuple",
}
napoleon_use_ivar = True


def write_reference():
    """A page in api/ for each public module."""
    folder = Path(__file__).with_name("api")
    folder.mkdir(exist_ok=True)
    for stale in folder.iterdir():
        stale.unlink()
    inner = [module.name for module in pkgutil.iter_modules(pufast.__path__, "pufast.")]
    for name in ["pufast", *(name for name in inner if "._" not in name)]:
        (folder / f"{name}.rst").write_text(
            f"{name}\n{'=' * len(name)}\n\n.. automodule:: {name}\n"
        )


def is_another_librarys(app, what, name, member, skip, options):
    """Methods that come from scikit-learn or PyTorch, which document them."""
    return skip or str(getattr(member, "__module__", "")).startswith(("sklearn.", "torch."))


def keep_bars(app, what, name, member, options, lines):
    """In these docstrings |x| is mathematics, and not a substitution."""
    for number, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            lines[number] = re.sub(r"(`+).*?\1|\|", lambda m: m[0] if m[1] else r"\|", line)


def setup(app):
    write_reference()
    app.connect("autodoc-skip-member", is_another_librarys)
    app.connect("autodoc-process-docstring", keep_bars)
