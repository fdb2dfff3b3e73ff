"""Fast positive-unlabeled learning."""

import importlib as _importlib
import typing as _typing

from pufast import _compat

if _typing.TYPE_CHECKING:
    from pufast import datasets, density_ratio, diagnostics, metrics, ops
    from pufast._backend.config import show_config
    from pufast._classifiers.auto import AutoPUClassifier
    from pufast._classifiers.nnpu import NNPUClassifier
    from pufast._classifiers.pgpu import PGPUClassifier
    from pufast._classifiers.pusb import PUSBClassifier
    from pufast._classifiers.sarpu import SARPUClassifier
    from pufast._classifiers.upu import UPUClassifier
    from pufast._classifiers.wpu import WPUClassifier
    from pufast._prior import estimate_prior
    from pufast._saving import load, save

__version__ = "0.1.0"
_compat.install()

__all__ = [
    "AutoPUClassifier",
    "NNPUClassifier",
    "PGPUClassifier",
    "PUSBClassifier",
    "SARPUClassifier",
    "UPUClassifier",
    "WPUClassifier",
    "__version__",
    "datasets",
    "density_ratio",
    "diagnostics",
    "estimate_prior",
    "load",
    "metrics",
    "ops",
    "save",
    "show_config",
]

# Names are imported on first use. scikit-learn takes a second to load, and the command line has to
# answer --help, and catch Ctrl-C, before that.
_HOMES = {
    "AutoPUClassifier": "_classifiers.auto",
    "NNPUClassifier": "_classifiers.nnpu",
    "PGPUClassifier": "_classifiers.pgpu",
    "PUSBClassifier": "_classifiers.pusb",
    "SARPUClassifier": "_classifiers.sarpu",
    "UPUClassifier": "_classifiers.upu",
    "WPUClassifier": "_classifiers.wpu",
    "estimate_prior": "_prior",
    "load": "_saving",
    "save": "_saving",
    "show_config": "_backend.config",
}
_OTHER_MODULES = ("active", "boosting", "classic", "dask", "plot", "pnu", "smi", "torch")

if not _typing.TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            globals()[name] = getattr(_importlib.import_module(f"pufast.{_HOMES[name]}"), name)
            return globals()[name]
        if name in __all__ or name in _OTHER_MODULES:
            return _importlib.import_module(f"pufast.{name}")
        raise AttributeError(f"module 'pufast' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
