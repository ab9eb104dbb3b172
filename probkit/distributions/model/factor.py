"""A term of a model's log-density that belongs to no variable."""

from typing import Any

import attrs
import numpy as np

from probkit.core.arguments import as_floats
from probkit.core.errors import ArgumentTypeError
from probkit.distributions.model.data import as_numbers
from probkit.engine import Array


@attrs.frozen(eq=False, init=False)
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

    log_value: Array
    #: The booleans that it was given, if it is a condition.
    condition: Array | None

    def __init__(self, log_value: Any) -> None:
        if callable(log_value):
            raise ArgumentTypeError(
                "Factor takes a value, not a function. Write name=lambda x: Factor(f(x))."
            )
        floats, numbers = as_floats(log_value, "A Factor's log_value"), as_numbers(log_value)
        condition = numbers if numbers is not None and numbers.dtype == np.bool_ else None
        value = floats if condition is None else np.where(condition, 0.0, -np.inf)[()]
        self.__attrs_init__(value, condition)
