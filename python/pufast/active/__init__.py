"""Active PU learning: propose the rows that are worth checking, and learn from the answers."""

from pufast.active._learner import ActiveLearner

__all__ = ["ActiveLearner"]
