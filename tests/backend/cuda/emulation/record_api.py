"""Prints what the installed CuPy offers, in the form of ``site/cupy/api.json``. Needs no GPU.

    python record_api.py [earlier.json] > new.json

With an earlier record, only what both releases have is kept.
"""

import inspect
import json
import re
import sys
from pathlib import Path

import numpy as np
import scipy.sparse


def parameters(function):
    """Names in order, with "=" before those that are keyword-only; None if it is no function."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        line = re.match(r"[\w.]+\((.*)\)", getattr(function, "__doc__", None) or "")
        if not callable(function) or not line:
            return None
        names = [re.split("[=:]", part)[0].split()[-1] for part in line[1].split(",") if part]
        return " ".join(name for name in names if name != "self")
    marks = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": "="}
    return " ".join(marks.get(p.kind.name, "") + p.name for p in found if p.name != "self")


def members(ours, theirs, describe):
    names = [name for name in dir(ours) if name[0] != "_" and hasattr(theirs, name)]
    return {name: describe(getattr(ours, name), getattr(theirs, name)) for name in names}


def record():
    import cupy
    import cupyx.scipy.sparse

    def function(ours, theirs):
        if ours is theirs or not callable(ours):
            return "numpy" if ours is theirs else None
        if isinstance(ours, type):
            return None
        return "ufunc" if isinstance(theirs, np.ufunc) else parameters(ours)

    def method(ours, _):
        return parameters(ours) if callable(ours) else "attribute"

    sections = {
        "cupy": members(cupy, np, function),
        "linalg": members(cupy.linalg, np.linalg, function),
        "ndarray": members(cupy.ndarray, np.ndarray, method),
        "sparse": members(cupyx.scipy.sparse.csr_matrix, scipy.sparse.csr_matrix, method),
    }
    return {
        section: {name: entry for name, entry in entries.items() if entry is not None}
        for section, entries in sections.items()
    }


def common(first, second):
    """The parameters that both have, by keyword only from the first place where they differ."""
    ours, theirs = first.split(), second.split()
    kept, aligned = [], True
    for place, name in enumerate(ours):
        aligned = aligned and theirs[place : place + 1] == [name]
        if aligned:
            kept.append(name)
        elif name.lstrip("=") in [other.lstrip("=") for other in theirs]:
            kept.append(name if name[0] in "*=" else f"={name}")
    return " ".join(kept)


if __name__ == "__main__":
    api = record()
    for path in sys.argv[1:]:
        for section, old in json.loads(Path(path).read_text()).items():
            new = api[section]
            api[section] = {name: common(old[name], new[name]) for name in old if name in new}
    print(json.dumps(api, indent=1))
