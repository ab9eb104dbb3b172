"""What lies behind the target that a sweep is handed: a user's distribution, perhaps tempered."""

import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.prepared import Prepared
from probkit.distributions.model import Model


def is_tempered(target: Distribution) -> bool:
    """Say whether a target has a ``beta`` that multiplies the log-likelihood of its ``model``."""
    return hasattr(type(target), "beta") and hasattr(type(target), "model")


def origin(target: Distribution) -> Distribution | None:
    """Return the distribution whose structure a target is known to share, if there is one."""
    if is_tempered(target):
        return target.model  # type: ignore[attr-defined,no-any-return]
    return target.source if type(target) is Prepared else None


def model_of(target: Distribution) -> Model | None:
    """Return the model whose terms make up a target's log-density, if there is one."""
    source = origin(target)
    return source if isinstance(source, Model) and type(source).log_prob is Model.log_prob else None


def compiles(target: Distribution) -> bool:
    """Say whether a target is a model whose compiled log-density is in use."""
    if type(target) is not Prepared or model_of(target) is None:
        return False
    return target.density.traced(target.point(np.zeros(target.shape))) is not None


class Origin:
    """The distribution whose structure a plan was read from. It is opaque to the engine."""

    def __init__(self, target: Distribution) -> None:
        self._seen = type(target), origin(target)

    def fits(self, target: Distribution) -> bool:
        kind, source = self._seen
        return source is None or (type(target) is kind and origin(target) is source)
