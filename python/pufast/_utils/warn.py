"""Warnings that point at the user's line."""

import sys
import warnings
from types import FrameType


class AssumedRandomnessWarning(UserWarning):
    """Of an estimated prior. Whatever states that caveat beside its count silences this."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pufast."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
