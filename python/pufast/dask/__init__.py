"""Fit and predict on Dask arrays and data frames, which may be larger than memory."""

try:
    import dask as _dask  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "dask":
        raise
    raise ModuleNotFoundError(
        "pufast.dask needs Dask, which is not installed. Run `pip install 'dask[complete]'`.",
        name="dask",
    ) from None

from pufast.dask._fit import fit
from pufast.dask._predict import predict

__all__ = ["fit", "predict"]
