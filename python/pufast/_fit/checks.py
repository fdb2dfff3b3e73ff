"""Checks and warnings that several methods share."""

from pufast._utils.warn import warn


def warn_unused(name: str, reason: str) -> None:
    warn(f"{name} has no effect {reason}. Leave it at its default.")


def check_held_out(
    has_both: bool, consequence: str, cure: str = "give cv a number of folds"
) -> None:
    """``has_both`` is whether the held-out rows include labeled ones and unlabeled ones."""
    if not has_both:
        raise ValueError(
            f"cv holds out no labeled row, or no unlabeled row, so {consequence}. Use a splitter "
            f"that shuffles or stratifies, or {cure}."
        )
