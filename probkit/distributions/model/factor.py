"""A term of a model's log-density that belongs to no variable."""

from typing import Any

import attrs
import numpy as np

from probkit.core.arguments import as_floats
from probkit.core.errors import ArgumentTypeError
from probkit.engine import Array


def _as_log_value(value: Any) -> Array:
    if callable(value):
        raise ArgumentTypeError(
            "Factor takes a value, not a function. Write name=lambda x: Factor(f(x))."
        )
    floats = as_floats(value, "A Factor's log_value")
    if isinstance(value, bool) or getattr(value, "dtype", None) == np.bool_:
        return np.where(value, 0.0, -np.inf)[()]
    return floats


@attrs.frozen(eq=False)
class Factor:
    """Any term of a :class:`Model`'s log-density: a likelihood, a penalty or a constraint.

    Args:
        log_value: What to add to the log-density; an array is summed. A boolean is a condition,
            which adds 0 where it holds and ``-inf`` where it does not.

    >>> import probkit as pk
    >>> model = pk.Model(x=pk.Normal(0, 1), tail=lambda x: pk.Factor(x > 2))
    >>> float(model.log_likelihood({"x": 1.0})), float(model.log_likelihood({"x": 3.0}))
    (-inf, 0.0)
    """

    log_value: Array = attrs.field(converter=_as_log_value)
