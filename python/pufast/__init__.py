"""Fast positive-unlabeled learning."""

import importlib as _importlib
import typing as _typing

from pufast import _compat, _methods

if _typing.TYPE_CHECKING:
    from pufast import datasets, density_ratio, diagnostics, metrics, ops
    from pufast._backend.config import show_config
    from pufast._classifiers.auto import AutoPUClassifier as AutoPUClassifier
    from pufast._classifiers.nnpu import NNPUClassifier as NNPUClassifier
    from pufast._classifiers.pgpu import PGPUClassifier as PGPUClassifier
    from pufast._classifiers.pipelines import hidden_positive_proba
    from pufast._classifiers.pusb import PUSBClassifier as PUSBClassifier
    from pufast._classifiers.sarpu import SARPUClassifier as SARPUClassifier
    from pufast._classifiers.upu import UPUClassifier as UPUClassifier
    from pufast._classifiers.wpu import WPUClassifier as WPUClassifier
    from pufast._multilabel.classifier import MultiLabelPUClassifier
    from pufast._prior import estimate_prior
    from pufast._review.ranking import rank
    from pufast._saving import load, save

__version__ = "0.1.0"
__all__ = [
    "MultiLabelPUClassifier",
    "__version__",
    "datasets",
    "density_ratio",
    "diagnostics",
    "estimate_prior",
    "hidden_positive_proba",
    "load",
    "metrics",
    "ops",
    "rank",
    "save",
    "show_config",
]
__all__ += _methods.exported_by(__name__)

# Names are imported on first use. scikit-learn takes a second to load, and the command line has to
# answer --help, and catch Ctrl-C, before that.
_HOMES = _methods.exported_by(__name__) | {
    "MultiLabelPUClassifier": "_multilabel.classifier.MultiLabelPUClassifier",
    "estimate_prior": "_prior.estimate_prior",
    "hidden_positive_proba": "_classifiers.pipelines.hidden_positive_proba",
    "load": "_saving.load",
    "rank": "_review.ranking.rank",
    "save": "_saving.save",
    "show_config": "_backend.config.show_config",
}
_OTHER_MODULES = ("active", "boosting", "classic", "dask", "plot", "pnu", "smi", "torch")

_compat.install()

if not _typing.TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            globals()[name] = _methods.load(_HOMES[name])
            return globals()[name]
        if name in __all__ or name in _OTHER_MODULES:
            return _importlib.import_module(f"pufast.{name}")
        raise AttributeError(f"module 'pufast' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
