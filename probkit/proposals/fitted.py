"""The approximation of a target that an adaptive proposal fits to warm-up's draws."""

import attrs
import numpy as np
from scipy import special

from probkit import engine
from probkit.engine import Array, Rng

#: Above this many dimensions a frame has scales but no correlations.
DENSE_LIMIT = 128
#: The weight and degrees of freedom of the component that guards against light tails.
_GUARD_WEIGHT, _GUARD_DF = 0.1, 3.0


@attrs.frozen(eq=False)
class Frame:
    """Coordinates in which the draws have mean zero and unit covariance."""

    mean: Array
    #: A square root of the covariance, and its inverse: matrices, or their diagonals.
    root: Array
    inverse: Array

    @classmethod
    def diagonal(cls, mean: Array, sd: Array) -> "Frame":
        if 1 < len(sd) <= DENSE_LIMIT:
            return cls(mean, np.diag(sd), np.diag(1 / sd))
        return cls(mean, sd, 1 / sd)

    @classmethod
    def fit(cls, x: Array, floor: Array, worth: float) -> "Frame":
        """Fit rows that are worth so many independent draws, adding the variances ``floor``."""
        mean, size = x.mean(axis=0), x.shape[1]
        x = x - mean
        sd = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x) + floor)
        if not 1 < size <= DENSE_LIMIT:
            return cls.diagonal(mean, sd)
        halves = np.array_split(x / sd, 2)
        a, b = (half.T @ half / len(half) + np.diag(floor / sd**2) for half in halves)
        cov = (a + b) / 2
        if worth < 5 * size**2:
            # Axes from one half and variances from the other: noise cannot pass for a thin or a
            # long direction, but a real one survives (Lam 2016, Annals of Statistics 44, 928).
            cov = (_along_axes(a, b) + _along_axes(b, a)) / 2
        values, axes = np.linalg.eigh(cov)
        lengths = np.sqrt(np.maximum(values, 1e-15))
        return cls(mean, sd[:, None] * axes * lengths, (axes / lengths).T / sd)

    def whiten(self, x: Array) -> Array:
        """Return a point, or each row, in these coordinates."""
        return (
            (x - self.mean) @ self.inverse.T if self.root.ndim == 2 else (x - self.mean) / self.root
        )

    def stretch(self, step: Array) -> Array:
        """Return a step in these coordinates as one in the target's."""
        return self.root @ step if self.root.ndim == 2 else self.root * step

    def length_in(self, other: "Frame") -> float:
        """Return the typical length of this frame's unit steps in another."""
        steps = other.inverse @ self.root if self.root.ndim == 2 else other.inverse * self.root
        return float(np.sqrt(np.sum(steps**2) / len(steps)))


def _along_axes(a: Array, b: Array) -> Array:
    axes = np.linalg.eigh(a)[1]
    return axes * np.sum(axes * (b @ axes), axis=0) @ axes.T


def most_clusters(size: int) -> int:
    """Return how many clusters can be learnt at a bearable cost in so many dimensions."""
    return 8 if size <= 6 else 6 if size <= 12 else 3 if size <= 24 else 1


@attrs.frozen(eq=False)
class StudentMixture:
    """A mixture of multivariate t distributions, in a :class:`Frame`'s coordinates.

    The first component is a wide guard. Unused ones have no weight, so that shapes never change.
    """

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
        slots, used = 1 + most_clusters(size), slice(1, 1 + len(shares))
        weights, centres = np.zeros(slots), np.zeros((slots, size))
        weights[0], weights[used], centres[used] = (
            _GUARD_WEIGHT,
            (1 - _GUARD_WEIGHT) * shares,
            means,
        )
        # The tails of a curved target leave every cluster, and chains would stick out there.
        df = np.where(
            np.arange(slots) == 0, _GUARD_DF, 10.0 + 4 * size if roots is None else 3.0 + size / 2
        )
        constants = special.gammaln((df + size) / 2) - special.gammaln(df / 2)
        constants += np.log(weights + 1e-300) - size / 2 * np.log(df)
        if slots == 2:
            return cls(weights, df, centres, None, None, constants)
        factors = np.tile(np.eye(size), (slots, 1, 1))
        if roots is not None:
            factors[used] = roots
        constants -= np.log(np.einsum("kii->ki", factors)).sum(axis=1)
        return cls(weights, df, centres, factors, np.linalg.inv(factors), constants)

    @classmethod
    def standard(cls, size: int) -> "StudentMixture":
        return cls.of(size, np.ones(1), np.zeros((1, size)), None)

    @classmethod
    def fit(cls, u: Array, clusters: int, worth: float, rng: Rng) -> "StudentMixture":
        """Fit normal clusters by EM to rows that are worth so many independent draws."""
        block, size = min(len(u), 64), u.shape[1]
        count = min(len(u), 2048) // block * block
        u = u[rng.permutation(len(u))[:count]]
        # With these features each step of EM is one matrix product. It is done in blocks, which
        # are too small for BLAS to start threads: on a busy machine they would cost ten times more.
        squares = (u[:, None] * u[..., None]).reshape(count, -1)
        features = np.column_stack([np.ones(count), u, squares]).reshape(count // block, block, -1)
        columns, seeds = features.transpose(0, 2, 1).copy(), u[:clusters]
        scores = seeds @ columns[:, 1 : size + 1] - np.sum(seeds**2, axis=1)[:, None] / 2
        for _ in range(30):
            shares = np.exp(scores - scores.max(axis=1, keepdims=True))
            sums = np.sum(shares / shares.sum(axis=1, keepdims=True) @ features, axis=0)
            mass = sums[:, 0] + 1e-9
            means = sums[:, 1 : size + 1] / mass[:, None]
            covs = sums[:, size + 1 :].reshape(-1, size, size) / mass[:, None, None]
            covs -= means[:, None] * means[..., None]
            # A cluster of few draws borrows from the others' shape, and is widened.
            doubt = ((size + 2) / (mass / count * worth + size + 2))[:, None, None]
            covs += doubt * np.tensordot(mass / count, covs, 1) + 1e-9 * np.eye(size)
            precisions = np.linalg.inv(covs)
            linear = np.einsum("kij,kj->ki", precisions, means)
            offset = np.log(mass) - (np.linalg.slogdet(covs)[1] + np.sum(linear * means, 1)) / 2
            scores = np.column_stack([offset, linear, -precisions.reshape(clusters, -1) / 2])
            scores = scores @ columns
        shares = np.maximum(mass / count, 0.02)
        return cls.of(size, shares / shares.sum(), means, np.linalg.cholesky(covs))

    @property
    def curved(self) -> bool:
        """Whether there is more than one cluster."""
        return bool(np.count_nonzero(self.weights) > 2)

    def terms(self, u: Array) -> tuple[Array, Array]:
        """Return each component's weighted log-density at a point, and its squared distance."""
        z = u - self.means
        if self.inverses is not None:
            z = np.sum(self.inverses * z[:, None], axis=-1)
        distances = np.sum(z * z, axis=-1)
        return self.constants - (self.df + len(u)) / 2 * np.log1p(distances / self.df), distances

    def log_prob_rows(self, u: Array) -> Array:
        """Return the log-density of each row, up to a constant."""
        used = self.weights > 0
        z = u - self.means[used, None]
        if self.inverses is not None:
            z = z @ self.inverses[used].transpose(0, 2, 1)
        df, distances = self.df[used, None], np.einsum("kni,kni->kn", z, z)
        terms = self.constants[used, None] - (df + u.shape[1]) / 2 * np.log1p(distances / df)
        top = terms.max(axis=0)
        return top + np.log(np.exp(terms - top).sum(axis=0))

    def move(self, u: Array, fresh: Array, turn: Array, rng: Rng) -> tuple[Array, Array]:
        """Make a move that is reversible for this mixture, and give ``log q(u) - log q(new)``.

        If ``fresh`` it is an independent draw. Otherwise the component and the t's hidden scale
        are drawn given ``u``, and the move is a Crank-Nicolson step of size ``turn`` within that
        normal (Cotter, Roberts, Stuart and White 2013).
        """
        terms, distances = self.terms(u)
        here = engine.logsumexp(terms)
        chosen = np.arange(len(terms)) == pick(
            np.where(fresh, self.weights, np.exp(terms - here)), rng
        )
        df, distance = np.sum(chosen * self.df), np.sum(np.where(chosen, distances, 0.0))
        shape, rate = np.where(fresh, df, df + len(u)), np.where(fresh, df, df + distance)
        noise = rng.standard_normal(len(u)) * np.sqrt(rate / rng.chisquare(shape))
        if self.roots is not None:
            noise = (1.0 * chosen) @ np.sum(self.roots * noise, axis=-1)
        mean, turn = (1.0 * chosen) @ self.means, np.where(fresh, 1.0, turn)
        new = mean + np.sqrt(1 - turn**2) * (u - mean) + turn * noise
        return new, here - engine.logsumexp(self.terms(new)[0])


def pick(weights: Array, rng: Rng) -> Array:
    """Return an index with probability proportional to its weight."""
    totals = np.cumsum(weights)
    return np.sum(totals[:-1] < rng.random() * totals[-1])
