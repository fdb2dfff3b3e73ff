"""Undoing a change that did not finish."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def restored_on_failure(estimator: object) -> Iterator[None]:
    """If the block fails or is interrupted, the attributes of the last fit are put back."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise
