"""The label frequency as the labeled rows' mean held-out P(s=1|x) (Elkan and Noto 2008)."""

from pufast._links import sigmoid
from pufast._prior.rows import held_out
from pufast._prior.share import Share
from pufast._task import Task


def find(task: Task) -> Share:
    scores, labeled, _ = held_out(task)
    g, size = sigmoid(task.backend.xp, scores), float(labeled.sum())
    c = max(float((labeled * g).sum()) / size, 1e-12)
    spread = float((labeled * (g - c) ** 2).sum()) / size + c**2 * (1 - c)  # g's own noise too
    ratio = task.sample.labeled / task.sample.unlabeled
    return Share.normal(ratio * (1 - c) / c, (ratio / c**2) ** 2 * spread / size)
