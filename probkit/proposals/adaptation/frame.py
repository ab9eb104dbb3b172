"""Coordinates in which some draws have mean zero and unit covariance."""

import attrs
import numpy as np

from probkit import engine
from probkit.engine import Array

#: Above this many dimensions a frame has scales but no correlations.
_DENSE_LIMIT = 128
#: Up to this many, applying correlations costs next to nothing, so they are always fitted.
_FEW = 12


@attrs.frozen(eq=False)
class Frame:
    """A shift, a scale for each coordinate, and a matrix for any correlations that remain."""

    mean: Array
    sd: Array
    #: A square root of the correlation matrix, and its inverse. None if they can never be needed.
    root: Array | None
    inverse: Array | None
    #: Whether they differ from the identity. If not, compiled code skips them.
    correlated: Array

    @classmethod
    def diagonal(cls, mean: Array, sd: Array) -> "Frame":
        identity = np.eye(len(sd)) if 1 < len(sd) <= _DENSE_LIMIT else None
        return cls(mean, sd, identity, identity, np.array(False))

    @classmethod
    def fit(cls, x: Array, floor: Array, worth: float) -> "Frame":
        """Fit rows that are worth so many independent draws, adding the variances ``floor``."""
        mean, size = x.mean(axis=0), x.shape[1]
        x = x - mean
        sd = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x) + floor)
        if not 1 < size <= _DENSE_LIMIT:
            return cls.diagonal(mean, sd)
        x /= sd
        halves = x[: len(x) // 2], x[len(x) // 2 :]
        a, b = (half.T @ half / len(half) + np.diag(floor / sd**2) for half in halves)
        if size <= _FEW and worth >= 5 * size**2:
            return cls._of(mean, sd, (a + b) / 2)
        # Axes from one half and variances from the other: noise cannot pass for a thin or a long
        # direction, but a real one survives (Lam 2016, Annals of Statistics 44, 928).
        axes, variances = _along_axes(a, b)
        gain = np.log(np.diag(b) / np.maximum(variances, 1e-15)).sum() / 2  # in log-likelihood
        if size > _FEW and gain < min(size / (worth + 1), 0.5):
            return cls.diagonal(mean, sd)
        if worth >= 5 * size**2:
            return cls._of(mean, sd, (a + b) / 2)
        others, theirs = _along_axes(b, a)
        return cls._of(mean, sd, (axes * variances @ axes.T + others * theirs @ others.T) / 2)

    @classmethod
    def _of(cls, mean: Array, sd: Array, correlation: Array) -> "Frame":
        values, axes = np.linalg.eigh(correlation)
        lengths = np.sqrt(np.maximum(values, 1e-15))
        return cls(mean, sd, axes * lengths, (axes / lengths).T, np.array(True))

    def whiten(self, x: Array) -> Array:
        """Return a point, or each row, in these coordinates."""
        return self._apply(self.inverse, (x - self.mean) * (1 / self.sd))

    def stretch(self, step: Array) -> Array:
        """Return a step in these coordinates as one in the target's."""
        return self.sd * self._apply(self.root, step)

    def length_in(self, other: "Frame") -> float:
        """Return the typical length of this frame's unit steps in another."""
        steps = self.sd / other.sd
        if self.correlated or other.correlated:
            steps = other.inverse @ (steps[:, None] * self.root)
        return float(np.sqrt(np.sum(steps**2) / len(steps)))

    def _apply(self, matrix: Array, v: Array) -> Array:
        return v if matrix is None else engine.when(self.correlated, lambda v: v @ matrix.T, v)


def _along_axes(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the axes of one covariance matrix, and another's variances along them."""
    axes = np.linalg.eigh(a)[1]
    return axes, np.sum(axes * (b @ axes), axis=0)
