"""A strict stand-in for CuPy's sparse matrices. SciPy does the work, on the same memory."""

import operator

import cupy
import numpy as np
import scipy.sparse
from cupy._array import API, bind, unwrap, wrap

_IN_PLACE = ("sum_duplicates", "sort_indices", "eliminate_zeros")


def issparse(x):
    return isinstance(x, spmatrix)


def _lower(value):
    if scipy.sparse.issparse(value):
        raise TypeError("A SciPy matrix cannot be mixed with a CuPy one.")
    if type(value) in (tuple, list):
        return type(value)(map(_lower, value))
    return value._scipy() if issparse(value) else unwrap(value)


def _lift(value):
    if not scipy.sparse.issparse(value):
        return wrap(value)
    lifted = object.__new__(_FORMATS[value.format])
    lifted._adopt(value)
    return lifted


class spmatrix:
    __array_priority__ = 101
    ndim = 2

    def __init__(self, arg1, shape=None, dtype=None, copy=False):
        if scipy.sparse.issparse(arg1):
            host = arg1.asformat(self.format).copy()
            cupy.cuda.traffic.uploads += [getattr(host, name).nbytes for name in self._arrays]
        else:
            host = _lower(arg1)
        self._adopt(getattr(scipy.sparse, f"{self.format}_matrix")(host, shape, dtype, copy))

    def _adopt(self, host):
        if host.dtype.char not in "?fdFD":
            raise ValueError("Only bool, float32, float64, complex64 and complex128 are supported")
        self.shape = host.shape
        for name in self._arrays:
            setattr(self, name, wrap(getattr(host, name)))

    def _scipy(self):
        host = getattr(scipy.sparse, f"{self.format}_matrix")(self.shape, dtype=self.dtype)
        for name in self._arrays:
            setattr(host, name, unwrap(getattr(self, name)))
        host.__dict__.pop("_has_canonical_format", None)
        host.__dict__.pop("_has_sorted_indices", None)
        if self.format == "coo":
            host.has_canonical_format = False
        return host

    @property
    def dtype(self):
        return self.data.dtype

    @property
    def nnz(self):
        return len(self.data)

    def get(self, stream=None):
        cupy.cuda.traffic.downloads += [getattr(self, name).nbytes for name in self._arrays]
        with self.data.device:
            return self._scipy().copy()

    def astype(self, dtype, /):
        return _lift(self._scipy().astype(dtype))

    def __getattr__(self, name):
        parameters = API["sparse"].get(name)
        if parameters is None or name in ("tobsr", "todia", "todok", "tolil"):
            raise AttributeError(f"CuPy's sparse matrices have no attribute {name!r}")
        host = self._scipy()
        if parameters == "attribute":
            return _lift(host.T) if name == "T" else getattr(host, name)

        def method(*args, **kwargs):
            bind(name, parameters, args, kwargs)
            result = getattr(host, name)(*_lower(args), **kwargs)
            return self._adopt(host) if name in _IN_PLACE else _lift(result)

        return method

    def __getitem__(self, key):
        if self.format == "coo":
            raise TypeError("'coo_matrix' object is not subscriptable")
        key = cupy.asarray(key) if isinstance(key, np.ndarray) else key
        return _lift(self._scipy()[_lower(key)])

    def __len__(self):
        raise TypeError("sparse matrix length is ambiguous; use getnnz() or shape[0]")

    def __array__(self, *args, **kwargs):
        raise TypeError("NumPy would make an array of one object from a CuPy sparse matrix.")

    def __reduce__(self):
        return type(self), (self.get(),)


def _operator(name):
    return lambda self, other: _lift(getattr(operator, name)(self._scipy(), _lower(other)))


for _name in ("add", "sub", "mul", "truediv", "matmul"):
    setattr(spmatrix, f"__{_name}__", _operator(_name))


class csr_matrix(spmatrix):
    format, _arrays = "csr", ("data", "indices", "indptr")


class csc_matrix(spmatrix):
    format, _arrays = "csc", ("data", "indices", "indptr")


class coo_matrix(spmatrix):
    format, _arrays = "coo", ("data", "row", "col")


_FORMATS = {kind.format: kind for kind in (csr_matrix, csc_matrix, coo_matrix)}


def vstack(blocks, format=None, dtype=None):
    return _lift(scipy.sparse.vstack(_lower(blocks), format or "coo", dtype))


def hstack(blocks, format=None, dtype=None):
    return _lift(scipy.sparse.hstack(_lower(blocks), format or "coo", dtype))
