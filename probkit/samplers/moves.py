"""The ways in which an ensemble's walker can move, given the other half of the walkers."""

from abc import ABC, abstractmethod

import attrs
import numpy as np

from probkit import engine
from probkit.core.arguments import as_floats
from probkit.core.errors import ArgumentError
from probkit.engine import Array, Rng


class Move(ABC):
    """A proposal for one walker that is built from other walkers' positions."""

    __slots__ = ()

    @abstractmethod
    def propose(self, x: Array, others: Array, rng: Rng) -> tuple[Array, Array]:
        """Return a candidate for each row of ``x``, and the log of each one's Hastings term."""


def _above(value: float, least: float, name: str) -> None:
    number = as_floats(value, name)
    if isinstance(value, str) or number.shape or not least < number < np.inf:
        raise ArgumentError(f"{name} must be one finite number above {least}, not {value!r}.")


@attrs.frozen
class StretchMove(Move):
    """Stretches the line from another walker by a factor between ``1 / a`` and ``a``.

    This is emcee's default (Goodman and Weare 2010). It is slow beyond ten or so dimensions.
    """

    a: float = 2.0

    def __attrs_post_init__(self) -> None:
        _above(self.a, 1, "StretchMove's a")

    def propose(self, x: Array, others: Array, rng: Rng) -> tuple[Array, Array]:
        count, size = x.shape
        partners = engine.take(others, rng.integers(len(others), size=count), 0)
        z = (1 + (self.a - 1) * rng.random(count)) ** 2 / self.a
        return partners + z[:, None] * (x - partners), (size - 1) * np.log(z)


@attrs.frozen
class DifferentialEvolutionMove(Move):
    """Adds ``gamma`` times the difference between two other walkers (ter Braak 2006).

    By default ``gamma`` is ``2.38 / sqrt(2 * dimensions)``, and 1 in a twentieth of the moves,
    which jumps between modes that both hold walkers.
    """

    gamma: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.gamma is not None:
            _above(self.gamma, 0, "gamma")

    def propose(self, x: Array, others: Array, rng: Rng) -> tuple[Array, Array]:
        count, size = x.shape
        first = rng.integers(len(others), size=count)
        second = rng.integers(len(others) - 1, size=count)
        second = second + 1 * (second >= first)
        # Without the jitter, walkers would stay on the lattice that their starts span.
        jitter, gamma = rng.random(count) - 0.5, self.gamma
        factor = (gamma or 2.38 / np.sqrt(2 * size)) * (1 + 0.4 * jitter)
        if gamma is None:
            factor = np.where(rng.random(count) < 0.05, 1 + 1e-4 * jitter, factor)
        difference = engine.take(others, first, 0) - engine.take(others, second, 0)
        return x + factor[:, None] * difference, np.zeros(count)
