"""The mixture that an adaptive proposal fits to warm-up's draws, and its moves."""

import attrs
import numpy as np
from scipy import special

from probkit import engine
from probkit.engine import Array, Rng

#: The weight and degrees of freedom of the component that guards against light tails.
_GUARD_WEIGHT, _GUARD_DF = 0.1, 3.0


def most_clusters(size: int) -> int:
    """Return how many clusters can be learnt at a bearable cost in so many dimensions."""
    return 8 if size <= 6 else 6 if size <= 12 else 3 if size <= 24 else 1


@attrs.frozen(eq=False)
class StudentMixture:
    """A mixture of multivariate t distributions, in a :class:`Frame`'s coordinates.

    The first component is a wide guard. The arrays have rows to spare beyond ``count``, so that
    their shapes never change.
    """

    count: Array
    weights: Array
    df: Array
    means: Array
    #: Square roots of the scale matrices, and their inverses; None where all are the identity.
    roots: Array | None
    inverses: Array | None
    #: The log of each weight times its component's normalising constant.
    constants: Array

    @classmethod
    def of(cls, size: int, shares: Array, means: Array, roots: Array | None) -> "StudentMixture":
        """Return the guard and some clusters. ``roots`` may be None for the identity."""
        slots, count = 1 + most_clusters(size), 1 + len(shares)
        weights, centres = np.full(slots, _GUARD_WEIGHT), np.zeros((slots, size))
        weights[1:count], centres[1:count] = (1 - _GUARD_WEIGHT) * shares, means
        # The tails of a curved target leave every cluster, and chains would stick out there.
        df = np.full(slots, 10.0 + 4 * size if roots is None else 3.0 + size / 2)
        df[0] = _GUARD_DF
        constants = special.gammaln((df + size) / 2) - special.gammaln(df / 2)
        constants += np.log(weights) - size / 2 * np.log(df)
        factors = inverses = np.tile(np.eye(size), (slots, 1, 1)) if slots > 2 else None
        if roots is not None and factors is not None:
            factors[1:count], inverses = roots, factors.copy()
            inverses[1:count] = np.linalg.inv(roots)
            constants[1:count] -= np.log(np.einsum("kii->ki", roots)).sum(axis=1)
        return cls(np.array(count), weights, df, centres, factors, inverses, constants)

    @classmethod
    def standard(cls, size: int) -> "StudentMixture":
        return cls.of(size, np.ones(1), np.zeros((1, size)), None)

    @property
    def curved(self) -> bool:
        """Whether there is more than one cluster."""
        return bool(self.count > 2)

    def _term(self, k: Array, u: Array) -> tuple[Array, Array]:
        """Return a component's weighted log-density at a point or each row, and its distance."""
        z, df = u - engine.take_rows(self.means, k), engine.take_rows(self.df, k)
        if self.inverses is not None:
            z = z @ engine.take_rows(self.inverses, k).T
        distance, size = (z * z) @ np.ones(u.shape[-1]), u.shape[-1]
        constant = engine.take_rows(self.constants, k)
        return constant - (df + size) / 2 * np.log1p(distance / df), distance

    def log_prob(self, u: Array) -> Array:
        """Return the log-density of a point, or of each row, up to a constant."""
        guard = self._term(0, u)[0]  # its tails are the heaviest, so no ratio to it overflows

        def add(k: Array, total: Array) -> Array:
            return total + np.exp(self._term(k + 1, u)[0] - guard)

        return guard + np.log(engine.for_loop(self.count - 1, add, 1.0))

    def move(self, u: Array, z: Array, fresh: Array, turn: Array, rng: Rng) -> tuple[Array, Array]:
        """Make a move that is reversible for this mixture, and give ``log q(u) - log q(new)``.

        If ``fresh`` it is an independent draw. Otherwise the component and the t's hidden scale
        are drawn given ``u``, and the move is a Crank-Nicolson step of size ``turn`` within that
        normal (Cotter, Roberts, Stuart and White 2013). ``z`` is standard normal noise.
        """
        guard, distance = self._term(0, u)

        # Each cluster replaces the components before it with its share of the weight so far.
        def offer(k: Array, loop: tuple[Array, ...]) -> tuple[Array, ...]:
            (density, total, chosen), k = loop, k + 1
            (term, distance), weight = self._term(k, u), engine.take_rows(self.weights, k)
            density, total = density + (own := np.exp(term - guard)), total + weight
            wins = rng.random() * np.where(fresh, total, density) < np.where(fresh, weight, own)
            noise = z if self.roots is None else engine.take_rows(self.roots, k) @ z
            new = engine.take_rows(self.df, k), distance, engine.take_rows(self.means, k), noise
            return density, total, engine.select(wins, new, chosen)

        start = 1.0, _GUARD_WEIGHT, (_GUARD_DF, distance, np.zeros(len(u)), z)
        density, _, (df, distance, mean, noise) = engine.for_loop(self.count - 1, offer, start)
        shape, rate = np.where(fresh, df, df + len(u)), np.where(fresh, df, df + distance)
        turn, scale = np.where(fresh, 1.0, turn), np.sqrt(rate / rng.chisquare(shape))
        new = mean + np.sqrt(1 - turn**2) * (u - mean) + turn * scale * noise
        return new, guard + np.log(density) - self.log_prob(new)
