"""What a stub and a compiled module each say of their names and arguments.

mypy's stubtest sees no arguments in pybind11's functions, which list them only in their docstrings.
"""

import ast
import re
from pathlib import Path

import pufast

MEMBERS = r"[a-zA-Z]\w*|__init__"


def _declared(body):
    found = {}
    for node in body:
        if isinstance(node, ast.ClassDef):
            found[node.name] = _declared(node.body)
        elif isinstance(node, ast.AnnAssign):
            found[node.target.id] = "value"
        elif isinstance(node, ast.FunctionDef):
            if "property" in map(ast.unparse, node.decorator_list):
                found[node.name] = "value"
                continue
            unnamed = [each for each in node.args.posonlyargs if each.arg != "self"]
            names = [f"arg{number}" for number in range(len(unnamed))]
            names += [each.arg for each in node.args.args if each.arg != "self"]
            found.setdefault(node.name, []).append(names)
    return {name: shape for name, shape in found.items() if re.fullmatch(MEMBERS, name)}


def declared(name):
    return _declared(ast.parse(Path(pufast.__file__).with_name(name).read_text()).body)


def compiled(owner):
    found = {}
    for name in filter(re.compile(MEMBERS).fullmatch, vars(owner)):
        member = getattr(owner, name)
        if isinstance(member, type):
            found[name] = compiled(member)
        elif callable(member):
            overloads = re.findall(rf"^(?:\d\. )?{name}\((.*)\) ->", member.__doc__, re.MULTILINE)
            found[name] = [re.findall(r"\b(?!self:)(\w+): ", text) for text in overloads]
        else:
            found[name] = "value"
    return found
