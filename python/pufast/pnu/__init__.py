"""Learning from known positives, unlabeled rows, and any number of known negatives."""

import typing as _typing

from pufast import _methods

if _typing.TYPE_CHECKING:
    from pufast.pnu._auc import AUCClassifier as AUCClassifier
    from pufast.pnu._pnu import PNUClassifier as PNUClassifier

__all__ = list(_methods.exported_by(__name__))
globals().update(
    {name: _methods.load(home) for name, home in _methods.exported_by(__name__).items()}
)
