"""The old names of things that released pickles refer to.

A pickle names a class by its private module, and holds its private attributes. So when either is
moved or renamed, it gets a line here. tests/released has the pickles that must keep loading.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# An old module, and where its contents are now.
_MODULES = {
    "_classifiers.auto_evidence": "_classifiers.auto.evidence",
    "_classifiers.tree_likelihood": "_models.tree_sums",
    "_config": "_backend.config",
    "_kernel_ops": "ops._kernels",
    "_models.columns": "_data.columns",
    "_models.external": "_models.outside",
    "_models.forest": "_models.tree_sums",
    "_models.ratio": "_models.ratio_fit",
    "_models.scorers": "_models.functions",
    "_sample": "_data.pu_labels",
    "_validation": "_data",
    "_validation.encoder": "_data.encoder",
    "_validation.levels": "_data.levels",
    "dask._steps": "dask._backend",
}
# An old name in its old module, and its name now. That has a module too if it went its own way.
_NAMES = {
    "_classifiers.tree_likelihood:GapScorer": "GapFunction",
    "_models.external:ExternalScorer": "OutsideFunction",
    "_models.forest:TreeScorer": "TreeFunction",
    "_models.ratio:RatioScorer": "RatioFunction",
    "_models.scorers:CappedScorer": "CappedFunction",
    "_models.scorers:KernelScorer": "KernelFunction",
    "_models.scorers:LinearScorer": "LinearFunction",
    "_models.scorers:SumScorer": "SumFunction",
    "_sample:Sample": "PULabels",
    "dask._backend:_kernel": "dask._passes:_kernel",
    "dask._backend:_pass": "dask._passes:_pass",
    "dask._backend:_curvature": "dask._passes:_curvature",
    "torch._network:Model": "NetworkFunction",
}
# An old attribute of any class that inherits from `OldAttributes`, and its name now.
_ATTRIBUTES = {
    "_learned": "_propensity",
    "_scorer": "_decision",
    "sample": "labels",
}


def old_names(module: str) -> Callable[[str], object]:
    """The ``__getattr__`` of a module that has moved, or that has lost a name."""
    old = module.removeprefix("pufast.")

    def find(name: str) -> object:
        if f"{old}:{name}" not in _NAMES and (old not in _MODULES or name.startswith("__")):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, name = _NAMES.get(f"{old}:{name}", name).rpartition(":")
        return getattr(import_module(f"pufast.{home or _MODULES.get(old, old)}"), name)

    return find


class _OldModules(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        known = name.startswith("pufast.") and name.removeprefix("pufast.") in _MODULES
        return ModuleSpec(name, self, is_package=True) if known else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = old_names(module.__name__)


def install() -> None:
    """Makes the old modules importable. Python asks here last, so a real module comes first."""
    sys.meta_path.append(_OldModules())


class OldAttributes:
    """Renames an object's attributes as it is unpickled, and gives new fields their defaults."""

    def __setstate__(self, state: dict[str, object]) -> None:
        state = {_ATTRIBUTES.get(name, name): value for name, value in state.items()}
        declared: tuple[Field[object], ...] = fields(self) if is_dataclass(self) else ()
        for field in declared:
            if field.default is not MISSING:
                state.setdefault(field.name, field.default)
        getattr(super(), "__setstate__", vars(self).update)(state)
