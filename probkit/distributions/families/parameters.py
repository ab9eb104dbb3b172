"""The ranges that families' parameters must lie in, and the errors for those that do not."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import attrs
import numpy as np

from probkit.core.errors import ParameterError
from probkit.distributions.maths.linear_algebra import is_covariance
from probkit.distributions.supports.vectors import on_simplex
from probkit.engine import Array


@attrs.frozen
class Domain:
    """A range of values for a parameter."""

    #: Completes the sentence "scale must be ...".
    text: str
    #: Says which values are in range: one answer for each element, vector or matrix.
    test: Callable[[Array], Array]
    #: How many of the last axes make up one value.
    rank: int = 0
    #: False if every formula that uses the parameter turns NaN or -inf by itself when it is out
    #: of range, so that a compiled log-density need not test it.
    guard: bool = True

    def vectors(self) -> "Domain":
        """Return the domain of vectors of such numbers."""
        text = f"a vector whose elements are {self.text}"
        return Domain(text, lambda v: np.all(self.test(v), axis=-1), 1, self.guard)


def _is_whole(v: Array) -> Array:
    return (v == np.floor(v)) & (np.abs(v) <= 2.0**53)


def _has_mass(logits: Array) -> Array:
    return np.all(logits < np.inf, axis=-1) & np.any(logits > -np.inf, axis=-1)


FINITE = Domain("finite", lambda v: abs(v) < np.inf)
LOCATION = attrs.evolve(FINITE, guard=False)
NUMBER = Domain("a number or an infinity", lambda v: v == v, guard=False)
BELOW_INFINITY = Domain("a number below infinity", lambda v: v < np.inf, guard=False)
POSITIVE = Domain("positive and finite", lambda v: (v > 0) & (v < np.inf))
SCALE = attrs.evolve(POSITIVE, guard=False)
NON_NEGATIVE = Domain("finite and at least 0", lambda v: (v >= 0) & (v < np.inf))
PROBABILITY = Domain("from 0 to 1 (for log-odds, use logits=)", lambda v: (v >= 0) & (v <= 1))
WHOLE = Domain("a whole number, at most 2**53 in size", _is_whole)
COUNT = Domain("a whole number from 0 to 2**53", lambda v: _is_whole(v) & (v >= 0))
SIMPLEX = Domain("a vector of probabilities that sum to 1 (or use logits=)", on_simplex, 1)
LOG_WEIGHTS = Domain("a vector below infinity, with a finite element", _has_mass, 1, guard=False)
COVARIANCE = Domain("a symmetric, positive definite matrix", is_covariance, 2)


def parameter(domain: Domain) -> dict[str, Any]:
    """Return the ``metadata`` that makes a family's field a parameter with this domain."""
    return {"domain": domain}


class Requirement(NamedTuple):
    """A parameter, or an expression in several, with the domain that it must lie in."""

    name: str
    value: Array
    domain: Domain

    def refuse(self, family: str, value: Array) -> NoReturn:
        """Raise the error for a plain ``value`` that is out of range."""
        value = np.asarray(value)
        with np.errstate(all="ignore"):
            ok = np.asarray(self.domain.test(value))
        index = tuple(int(i) for i in np.unravel_index(np.argmin(ok), ok.shape))
        place = f" at index {index[0] if len(index) == 1 else index}" if index else ""
        shown = np.array2string(value[index], threshold=25) if self.domain.rank else value[index]
        raise ParameterError(
            f"{family}'s {self.name} must be {self.domain.text}, not {shown}{place}. If it depends "
            "on a variable, give that variable a support that keeps it in range."
        )
