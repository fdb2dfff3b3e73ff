"""What this installation runs on."""

from importlib import metadata

from pufast import __version__, _core
from pufast._backend import describe_cuda
from pufast._utils.threads import allowed_threads


def show_config() -> None:
    """Print the versions, the instruction set, the default thread count and the state of CUDA."""
    lines = {
        "pufast": __version__,
        "instruction set": f"{_core.active_isa()} (of {', '.join(_core.supported_isas())})",
        "threads": allowed_threads(),
        "CUDA": describe_cuda(),
        **{name: metadata.version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, value in lines.items():
        print(f"{name}: {value}")
