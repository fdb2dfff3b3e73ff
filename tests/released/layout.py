"""The pufast objects inside an object, and their instance attributes."""

import inspect
from functools import cached_property


def _state(value):
    slots = (n for n, member in inspect.getmembers(type(value), inspect.ismemberdescriptor))
    state = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    state |= getattr(value, "__dict__", {})
    # A cache may be full or empty. One left under a name that the class has dropped still counts.
    return {
        name: item
        for name, item in state.items()
        if not isinstance(getattr(type(value), name, None), cached_property)
    }


def layout(value, path=""):
    """Each object's place and class, and then each of its attributes as (place, class, name)."""
    cls, package = type(value), type(value).__module__.partition(".")[0]
    if package == "pufast":
        state = _state(value)
        found = {(path, cls, name) for name in ("", *state)}
        return found.union(*(layout(item, f"{path}.{name}") for name, item in state.items()))
    if inspect.ismethod(value):
        return layout(value.__self__, path)
    if isinstance(value, list | tuple):
        return set().union(*(layout(item, f"{path}[]") for item in value))
    if isinstance(value, dict):
        return set().union(*(layout(item, f"{path}[{key!r}]") for key, item in value.items()))
    if package == "sklearn" and hasattr(value, "get_params"):
        return layout(vars(value), path)
    return set()
