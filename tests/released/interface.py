"""The public names and signatures of the pufast that is imported, as JSON."""

import dataclasses
import inspect
from pkgutil import resolve_name

_SUBMODULES = "active boosting classic dask datasets density_ratio diagnostics metrics ops plot pnu"
MODULES = ["pufast", *(f"pufast.{name}" for name in [*_SUBMODULES.split(), "smi", "torch"])]
OPTIONAL = {"pufast.dask": "dask", "pufast.torch": "torch"}

_PROTOCOLS = ("__call__", "__float__", "__iter__", "__len__")
_OUTSIDE_BASES = (
    "sklearn.base.BaseEstimator",
    "sklearn.base.ClassifierMixin",
    "torch.nn.Module",
    "torch.utils.data.Sampler",
)


def parameters(function):
    """In order: the name, the kind, and the default's repr or None."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def fields(cls):
    found = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return [field.name for field in found if not field.name.startswith("_")]


def _own(cls):
    """Those that pufast defines. scikit-learn generates others, such as set_fit_request."""
    return {
        name: inspect.getattr_static(cls, name)
        for base in cls.__mro__
        if base.__module__.startswith("pufast.")
        for name, member in vars(base).items()
        if not name.startswith("_") or name in _PROTOCOLS
        if not type(member).__module__.startswith("sklearn.")
    }


def members(value):
    own = _own(value)
    methods = sorted(name for name in own if inspect.isroutine(getattr(value, name)))
    public = [f"{module}.{name}" for module in MODULES for name in resolve_name(module).__all__]
    bases = [name for name in (*_OUTSIDE_BASES, *public) if resolve_name(name) in value.__mro__[1:]]
    return {
        "bases": bases,
        "fields": fields(value),
        "properties": sorted(set(own) - set(methods) - set(fields(value))),
        "methods": {name: parameters(getattr(value, name)) for name in methods},
    }


def describe(value):
    found = {"parameters": parameters(value)} if callable(value) else {}
    return found | members(value) if inspect.isclass(value) else found
