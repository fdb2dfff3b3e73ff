"""The library's messages, reworded for someone who has flags and no Python arguments."""

import re

from pufast._cli.arguments import METHODS
from pufast._cli.tables.messages import Notice, UsageError

_FLAGS = "prior|scenario|model|device"
_PHRASES = {
    r"Check the prior, the scenario and alpha.*": "Check --prior and --scenario.",
    r"Add more, or avoid those scores.*": "Add more.",
    r"Drop it, name it in text if .* numbers or dates": "Give it to --id, --drop or --text",
    r"missing=\[\.\.\.\]": "--missing",
    r"another background\b": "another --background",
    r", and every row gets one score for it": "",
    r"missing=None": "--missing NA",
    r"Correct them or write NaN": "Correct or empty those cells",
    r"leave method and model at their defaults": "leave --model out",
    r"\bDrop it\b": "Give it to --drop",
    r"\bDrop some columns": "Give some columns to --drop",
    r"\b([Gg]ive|[Cc]heck) (?:the |a )?prior\b": r"\1 --prior",
    rf"\b(?:set )?({_FLAGS})=['\"]([\w-]+)['\"]": r"--\1 \2",
    r"\bprior=": "--prior ",
    r"\bor --scenario": "or give --scenario",
    r"\b(columns?) of X\b": r"\1",
    r" of X\b": "",
    r"^X\b": "The table",
    r"\bestimate_prior\b": "The estimate of the prior",
    r"after max_iter=": "after ",
    r"\bin max_iter=": "in ",
    **{rf"\b{name}\b": f"--method {flag}" for flag, name in METHODS.items()},
}
_PYTHON_ONLY = re.compile(
    r"\b(alpha|tol|max_iter|standardize|cv|n_components|gamma|boundary=|label_frequency|"
    r"min_propensity|propensity_features|sample_weight|decision_function|pandas\.|clip=)"
)


def reword(message: str) -> str:
    message = " ".join(message.split())
    for pattern, replacement in _PHRASES.items():
        message = re.sub(pattern, replacement, message)
    if message.startswith("For label"):  # with many labels, the background settles the scenario
        message = re.sub("--scenario (censoring|case-control)", "another --background", message)
        message = message.replace("--scenario", "--background")
    first, *cures = re.split(r"(?<=\.) (?=[A-Z])", message)
    usable = [cure for cure in cures if not _PYTHON_ONLY.search(cure)]
    return " ".join([first, *(usable or ["Try another --method or --model."] * bool(cures))])


def describe_warning(warning: Warning | str) -> str:
    return str(warning) if isinstance(warning, Notice) else reword(str(warning))


def _is_arrows(error: Exception) -> bool:
    return type(error).__module__.startswith("pyarrow")


def describe_error(error: Exception) -> str | None:
    """What to tell the user, or None if the fault is pufast's own."""
    if isinstance(error, UsageError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or --model linear."
    if isinstance(error, ValueError | ImportError | OSError) and not _is_arrows(error):
        return reword(str(error))
    if isinstance(error, RuntimeError) and re.search("GPU|CUDA|cuda", str(error)):
        return reword(str(error))
    return None
