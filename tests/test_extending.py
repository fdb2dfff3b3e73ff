"""The method and the model of docs/extending.md, added to a copy of the package as it says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pufast

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text("utf-8")
USE = """
import dask, dask.array as da, pandas as pd
import pufast, pufast.dask
from pufast._cli import main
from pufast.datasets import label_positives, make_two_gaussians

X, truth = make_two_gaussians(2000, random_state=0)
y = label_positives(truth, 0.3, random_state=0)
pd.DataFrame(X).add_prefix("x").assign(known=y).to_csv("rows.csv", index=False)
dask.config.set(scheduler="synchronous")

pairs = [("cut", pufast.CutClassifier, kind) for kind in ("linear", "rbf", "trees", "landmarks")]
for name, method, kind in [*pairs, ("nnpu", pufast.NNPUClassifier, "landmarks")]:
    model = method(prior=0.5, model=kind, random_state=0).fit(X, y)
    assert (model.predict(X) == truth).mean() > 0.8
    pufast.save(model, "a.pufast")
    assert (pufast.load("a.pufast").decision_function(X) == model.decision_function(X)).all()
    flags = f"rows.csv --label known --prior 0.5 --method {name} --model {kind}"
    assert main(f"fit {flags} --out {name}-{kind}.pufast".split()) == 0
    assert type(pufast.load(f"{name}-{kind}.pufast")) is method
    if kind != "trees":
        spread = da.from_array(X, (500, -1)), da.from_array(y, 500)
        there = pufast.dask.fit(method(prior=0.5, model=kind, random_state=0), *spread)
        assert (there.predict(X) == model.predict(X)).mean() > 0.97
"""


def test_a_method_and_a_model_are_a_file_and_a_line_each(tmp_path):
    package = shutil.copytree(pufast.__path__[0], tmp_path / "pufast")
    for code, path in re.findall(r"```python\n(# python/pufast/(\S+)\n.*?)```", PAGE, re.DOTALL):
        (package / path).write_text(code, "utf-8")
    method, model = re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)
    table = (package / "_methods.py").read_text("utf-8")
    for opening, line in ("METHODS = [\n", method), ("MODELS = {\n", model):
        table = table.replace(opening, opening + line)
    (package / "_methods.py").write_text(table, "utf-8")

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", USE]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
