"""The stand-in's arrays, and the rules for calling NumPy on them."""

import json
import operator
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from cupy import cuda

API = json.loads(Path(__file__).with_name("api.json").read_text())

_SCALARS = (bool, int, float, complex, np.number, np.bool_)
_CREATORS = {"arange", "eye", "full", "identity", "linspace", "ones", "zeros", "result_type"}
_JOINERS = {"concatenate", "stack", "hstack", "vstack", "column_stack"}
_OPERANDS = {"a", "b", "x", "y", "v", "m", "ar", "arr", "ary", "weights", "condition", "prototype"}
_HOST_RESULTS = {"isscalar", "ndim", "shape", "size", "result_type", "can_cast", "shares_memory"}
_HOST_RESULTS |= {"may_share_memory"}
_WAITS = {"nonzero", "flatnonzero", "unique", "bincount"}  # the result's size depends on the data


def unwrap(value):
    """The NumPy side of an argument, which must not be a NumPy array itself."""
    if isinstance(value, ndarray):
        if value.device.id != cuda.runtime.getDevice():
            raise ValueError("The device where the array resides is not the current device.")
        return value._host
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(value)(map(unwrap, value)) if type(value) in (list, tuple) else value


def wrap(value):
    """A result. Scalars too stay on the device, as arrays with no dimension."""
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    return value if value is None else ndarray(np.asarray(value))


def _operand(value):
    if not isinstance(value, (ndarray, *_SCALARS)):
        raise TypeError(f"Unsupported type {type(value)}")
    return unwrap(value)


def bind(name, parameters, args, kwargs):
    """The arguments by name, if CuPy's function takes them."""
    names = parameters.split()
    positional = [each for each in names if each[0] not in "*="]
    if len(args) > len(positional) and not any(each[0] == "*" for each in names):
        raise TypeError(f"CuPy's {name}() takes {len(positional)} positional arguments")
    for keyword in kwargs:
        if not {keyword, f"={keyword}", "**kwargs"} & set(names):
            raise TypeError(f"CuPy's {name}() has no keyword argument {keyword!r}")
    return dict(zip(positional, args, strict=False)) | kwargs


def _check_arguments(name, given):
    if name == "bincount" and given.get("weights") is not None:
        raise TypeError("CuPy adds bincount's weights by atomics, so the sums would not repeat.")
    if name == "cumsum" and given.get("axis") is None:
        raise TypeError("Without an axis CuPy calls CUB's scan, whose sums would not repeat.")
    if name == "repeat" and isinstance(given["repeats"], ndarray):
        raise ValueError("cupy.ndarray cannot be specified as `repeats` argument.")
    if name == "searchsorted" and not isinstance(given["v"], ndarray):
        raise NotImplementedError("Only ndarray is supported for v")
    if name in ("partition", "argpartition") and isinstance(given["kth"], np.integer):
        raise TypeError("CuPy takes any kth but a Python int for a sequence.")
    if name in _JOINERS and not all(isinstance(part, ndarray) for part in given["tup"]):
        raise TypeError("Only cupy arrays can be concatenated")
    for parameter in _OPERANDS.intersection(given):
        if given[parameter] is not None and name not in _CREATORS:
            _operand(given[parameter])


def _in_order(a, b, out=None):
    """A product whose terms are added one after another, which is all that cuBLAS promises.

    NumPy's BLAS adds in blocks, and that would hide how fast a long float32 sum loses digits.
    """
    total = np.zeros(a.shape[:-1] + b.shape[1:], np.float32)
    for column, row in zip(np.moveaxis(a, -1, 0), b, strict=True):
        total += np.multiply.outer(column, row)
    if out is not None:
        out[...] = total
    return total


def _is_float32_product(name, operands):
    return name in ("dot", "matmul") and all(
        part.dtype == np.float32 and part.ndim in (1, 2) for part in operands[:2]
    )


def _call(name, target, args, kwargs):
    if name in _WAITS:
        cuda.traffic.downloads.append(8)
    if _is_float32_product(name, args):
        target = _in_order
    with np.errstate(all="ignore"):  # a GPU raises no floating-point warning
        result = target(*unwrap(args), **{key: unwrap(value) for key, value in kwargs.items()})
    if name in _HOST_RESULTS:
        return result
    return kwargs["out"] if isinstance(kwargs.get("out"), ndarray) else wrap(result)


def function(module, section, name):
    def call(*args, **kwargs):
        if API[section][name] == "ufunc":
            bind(name, "*args out dtype casting", args, kwargs)
            for value in args:
                _operand(value)
        else:
            _check_arguments(name, bind(name, API[section][name], args, kwargs))
        if name in ("dot", "matmul") and "out" in kwargs and not kwargs["out"].flags.c_contiguous:
            raise ValueError("Output array must be C-contiguous")
        return _call(name, getattr(module, name), args, kwargs)

    return call


def _index(key):
    """CuPy uploads NumPy indices, and waits for the count of a mask."""
    if isinstance(key, tuple):
        return tuple(map(_index, key))
    if isinstance(key, slice):
        return slice(*(end if end is None else int(end) for end in (key.start, key.stop, key.step)))
    if isinstance(key, np.ndarray):
        key = asarray(key)
    if isinstance(key, ndarray) and key.dtype == bool:
        cuda.traffic.downloads.append(8)
    return unwrap(key)


class ndarray:
    __slots__ = ("__weakref__", "_host", "device")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, host):
        if host.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {host.dtype}")
        if host.base is None:
            cuda.reserve(host.nbytes)
        self._host, self.device = host, cuda.Device()

    def __getattr__(self, name):
        parameters = API["ndarray"].get(name)
        if parameters is None or name in ("base", "flat"):
            raise AttributeError(f"CuPy's ndarray has no attribute {name!r}")
        if name in ("T", "real", "imag"):
            return wrap(getattr(unwrap(self), name))
        if parameters == "attribute":
            return getattr(self._host, name)
        if name in ("item", "tolist", "tobytes"):
            return getattr(self.get(), name)

        def method(*args, **kwargs):
            _check_arguments(name, bind(name, parameters, args, kwargs))
            return _call(name, getattr(np.ndarray, name), (self, *args), kwargs)

        return method

    @property
    def data(self):
        return SimpleNamespace(ptr=self._host.ctypes.data)

    @property
    def flags(self):
        names = "c_contiguous", "f_contiguous", "owndata", "forc", "fnc"
        return SimpleNamespace(**{name: getattr(self._host.flags, name) for name in names})

    def get(self, stream=None, order="C"):
        cuda.traffic.downloads.append(self._host.nbytes)
        return np.array(self._host, order=order)

    def set(self, arr):
        if type(arr) is not np.ndarray or (arr.shape, arr.dtype) != (self.shape, self.dtype):
            raise TypeError("Only a NumPy array of the same shape and type can be set.")
        cuda.traffic.uploads.append(arr.nbytes)
        self._host[...] = arr

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        if method != "__call__" or ufunc.__name__ not in API["cupy"]:
            return NotImplemented
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        if ufunc in _COMPARISONS:  # which is how NumPy's scalars arrive
            inputs = [x.item() if type(x) is np.ndarray and not x.ndim else x for x in inputs]
        return function(np, "cupy", ufunc.__name__)(*inputs, **kwargs)

    def __array_function__(self, func, types, args, kwargs):
        section = {"numpy": "cupy", "numpy.linalg": "linalg"}.get(func.__module__)
        if section is None or func.__name__ not in API[section]:
            return NotImplemented
        module = np if section == "cupy" else np.linalg
        return function(module, section, func.__name__)(*args, **kwargs)

    @property
    def __cuda_array_interface__(self):
        host = unwrap(self)
        return {
            "shape": host.shape,
            "typestr": host.dtype.str,
            "strides": None if host.flags.c_contiguous else host.strides,
            "data": (host.ctypes.data if host.size else 0, False),
            "version": 3,
        }

    def __dlpack_device__(self):
        return 2, self.device.id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return SimpleNamespace(exported=self)

    def __getitem__(self, key):
        return wrap(unwrap(self)[_index(key)])

    def __setitem__(self, key, value):
        unwrap(self)[_index(key)] = _operand(value)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __len__(self):
        return len(self._host)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __format__(self, specification):
        return format(self.get(), specification)

    def __repr__(self):
        return repr(self._host)

    def __reduce__(self):
        return array, (self.get(order="A"),)


_COMPARISONS = (np.less, np.less_equal, np.equal, np.not_equal, np.greater, np.greater_equal)


def _operator(name, reflected=False):
    def apply(self, *others):
        if any(getattr(other, "__array_priority__", 0) > 100 for other in others):
            return NotImplemented
        operands = [_operand(value) for value in (self, *others)]
        target = getattr(operator, f"__{name}__")
        target = _in_order if _is_float32_product(name, operands) else target
        with np.errstate(all="ignore"):
            result = target(*(operands[::-1] if reflected else operands))
        return self if result is self._host else wrap(result)

    return apply


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    setattr(ndarray, f"__{_name}__", _operator(_name))
    setattr(ndarray, f"__r{_name}__", _operator(_name, reflected=True))
    setattr(ndarray, f"__i{_name}__", _operator(f"i{_name}"))
for _name in ("lt", "le", "eq", "ne", "gt", "ge", "matmul", "neg", "pos", "abs", "invert"):
    setattr(ndarray, f"__{_name}__", _operator(_name))


def array(obj, dtype=None, copy=True, order="K"):
    if isinstance(obj, ndarray):
        copy = copy or obj.device.id != cuda.runtime.getDevice()
        host = obj._host.astype(dtype or obj.dtype, order, copy=copy)
        return obj if host is obj._host else ndarray(host)
    if isinstance(obj, list | tuple) and obj and all(isinstance(x, ndarray) for x in obj):
        return ndarray(np.array(unwrap(obj), dtype))
    host = np.asarray(obj, dtype)
    cuda.traffic.uploads.append(host.nbytes)
    order = order if order in "CF" else "F" if host.flags.fnc else "C"
    return ndarray(np.array(host, host.dtype.newbyteorder("="), order=order))


def asarray(a, dtype=None, order=None):
    return array(a, dtype, False, order or "K")


def empty(shape, dtype=float, order="C"):
    """Filled with NaN or a huge integer, so that reading what was never written shows."""
    host = np.empty(shape, dtype, order)
    host[...] = np.iinfo(host.dtype).max if host.dtype.kind in "iu" else np.nan
    return ndarray(host)


def from_dlpack(array):
    if array.__dlpack_device__()[0] != 2:
        raise TypeError("CPU arrays cannot be directly imported to CuPy.")
    return array.__dlpack__(stream=cuda.get_current_stream().ptr or 1).exported
