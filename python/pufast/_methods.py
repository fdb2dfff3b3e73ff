"""Every method and every kind of model.

The exports, the command line, model files and Dask all read these tables. They hold only names, so
that the command line can answer --help before NumPy is loaded.
"""

from importlib import import_module
from typing import NamedTuple


class Method(NamedTuple):
    name: str
    """For --method, and for ever as its tag in model files."""
    home: str
    """Its class. One in `classic` or `pnu` is exported from there, and any other from `pufast`."""
    on_command_line: bool = True
    on_cluster: bool = True

    @property
    def class_name(self) -> str:
        return self.home.rpartition(".")[2]

    @property
    def package(self) -> str:
        folder = self.home.partition(".")[0]
        return "pufast" if folder.startswith("_") else f"pufast.{folder}"


METHODS = [
    Method("auto", "_classifiers.auto.AutoPUClassifier"),
    Method("wpu", "_classifiers.wpu.WPUClassifier"),
    Method("upu", "_classifiers.upu.UPUClassifier"),
    Method("nnpu", "_classifiers.nnpu.NNPUClassifier"),
    Method("pusb", "_classifiers.pusb.PUSBClassifier"),
    Method("sarpu", "_classifiers.sarpu.SARPUClassifier"),
    Method("pgpu", "_classifiers.pgpu.PGPUClassifier"),
    *(
        Method(name, home, on_command_line=False, on_cluster=False)
        for name, home in [
            ("bagging", "classic._bagging.BaggingPUClassifier"),
            ("biased-svm", "classic._biased.BiasedSVMClassifier"),
            ("centroid", "classic._centroid.CentroidClassifier"),
            ("two-step", "classic._two_step.TwoStepClassifier"),
            ("weighted-logistic", "classic._biased.WeightedLogisticClassifier"),
            ("auc", "pnu._auc.AUCClassifier"),
            ("pnu", "pnu._pnu.PNUClassifier"),
        ]
    ),
]

MODELS = {
    "linear": "_models.coefficients.LinearModel",
    "rbf": "_models.coefficients.KernelModel",
    "trees": "_models.trees.TreeModel",
    "forest": "_models.ensemble.model.ForestModel",
    "ensemble": "_models.ensemble.model.EnsembleModel",
}


def load(home: str) -> type:
    module, _, name = home.rpartition(".")
    return getattr(import_module(f"pufast.{module}"), name)


def exported_by(package: str) -> dict[str, str]:
    """The home of each class that this package exports."""
    return {each.class_name: each.home for each in METHODS if each.package == package}
