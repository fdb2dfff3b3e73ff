"""Plain values, arrays and records as JSON and bytes, and back. It knows no class of ours."""

import math
import re
import sys
from typing import Any, Literal

import numpy as np

from pufast._data.stored import ATOMS, Invalid, Record, brief
from pufast._utils.typing import Array

_DTYPE = re.compile(
    r"\|[biu]1|[<>](?:[iuf][248]|[mM]8\[(?:[YMWDhms]|[mun]s)\])|(?:\|S|[<>]U)[1-9][0-9]{0,5}"
)


class Writer:
    """Turns values into JSON, and collects their arrays' bytes."""

    def __init__(self) -> None:
        self.arrays: list[memoryview] = []
        self._size = 0

    def __call__(self, value: Any) -> object:
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return {"float": str(value)}
        if kind in ATOMS:
            return value
        if kind is list:
            return [*map(self, value)]
        if kind is tuple:
            return {"tuple": [*map(self, value)]}
        if kind is dict and all(type(key) is str for key in value):
            return {"dict": {key: self(item) for key, item in value.items()}}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind is Record:
            return {"record": value.tag, "fields": {k: self(v) for k, v in value.fields.items()}}
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value))}
        if not isinstance(value, np.ndarray):
            raise Invalid(f"a model file cannot hold {brief(value)}")
        if value.dtype == object and value.ndim == 1:
            return {"objects": [*map(self, value)]}
        return {"array": self._array(np.asarray(value))}

    def _array(self, array: Array) -> dict[str, object]:
        if not _DTYPE.fullmatch(array.dtype.str) or array.ndim > 2:
            raise Invalid(f"a model file cannot hold {brief(array)}")
        # The order of a product's sums follows the layout, so the last bits do too.
        order: Literal["C", "F"] = (
            "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
        )
        self.arrays.append(array.ravel(order).view(np.uint8).data)
        offset, self._size = self._size, self._size + array.nbytes
        return {"dtype": array.dtype.str, "shape": [*array.shape], "order": order, "offset": offset}


class Reader:
    """Undoes `Writer`. Each byte belongs to one array, so no file can ask for more than it has."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, 0

    def whole(self, node: object) -> object:
        value = self(node)
        if self._at != len(self._data):
            raise Invalid(f"{len(self._data) - self._at:,} of its bytes belong to no array")
        return value

    def __call__(self, node: object) -> object:
        match node:
            case list():
                return [*map(self, node)]
            case {"record": str(tag), "fields": dict(fields), **others} if not others:
                return Record(tag, {name: self(value) for name, value in fields.items()})
            case dict() if len(node) == 1:
                return self._typed(node)
            case dict():
                raise Invalid(f"it has a value of unknown form, {brief(' '.join(node))}")
        return node

    def _typed(self, node: dict[str, object]) -> object:
        match node:
            case {"float": "inf" | "-inf" | "nan" as text}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(map(self, items))
            case {"dict": dict(items)}:
                return {key: self(item) for key, item in items.items()}
            case {"bytes": str(text)} if len(text) % 2 == 0 and re.fullmatch("[0-9a-f]*", text):
                return bytes.fromhex(text)
            case {"objects": list(items)}:
                return np.fromiter(map(self, items), object, len(items))
            case {"array": dict(layout)}:
                return self._array(layout)
            case {"scalar": {"shape": []} as layout}:
                return self._array(layout)[()]
        raise Invalid(f"it has an unknown or malformed value, {brief(*node)}")

    def _array(self, layout: Any) -> Array:
        text, shape, order, offset = map(layout.get, ("dtype", "shape", "order", "offset"))
        if not (isinstance(text, str) and _DTYPE.fullmatch(text)):
            raise Invalid(f"an array has the unknown dtype {brief(text)}")
        sound = isinstance(shape, list) and len(shape) <= 2 and order in ("C", "F")
        if not (sound and len(layout) == 4 and all(type(n) is int and n >= 0 for n in shape)):
            raise Invalid("an array has a malformed shape or order")
        dtype, left = np.dtype(text), len(self._data) - self._at
        size = math.prod(shape) * dtype.itemsize
        if size > left or max(shape, default=0) > 2**40:
            raise Invalid(f"an array claims an absurd size, more than the {left:,} bytes left")
        if offset != self._at:
            raise Invalid("an array does not start where the one before it ends")
        raw, self._at = self._data[self._at : self._at + size], self._at + size
        if dtype.kind in "bU":
            unit, most = ("u1", 1) if dtype.kind == "b" else (text[0] + "u4", sys.maxunicode)
            if np.frombuffer(raw, unit).max(initial=0) > most:
                raise Invalid(f"an array of {dtype} holds bytes that are no such value")
        return np.frombuffer(raw, dtype).reshape(shape, order=order).copy(order)
