"""The metric of Hamiltonian samplers: a linear change of coordinates, learnt in warm-up.

It is the one under which draws and gradients look most like a standard normal's (Seyboldt, Carlson
and Carpenter 2026, arXiv:2603.18845). For a normal target that is exact from any spread of points.
"""

import attrs
import numpy as np

from probkit import engine
from probkit.engine import Array

#: The most directions that a metric stretches.
_MAX_RANK = 64
#: Above this dimension, directions are sought only within the span of some draws and gradients.
_DIRECT_LIMIT = 256
_SPANNING_DRAWS = 64
_RIDGE = 1e-10


@attrs.frozen(eq=False)
class Metric:
    """The map from whitened coordinates to the target's.

    It stretches ``rank`` orthonormal directions, then scales each coordinate. So it is diagonal,
    low-rank or dense as ``rank`` is none, few or all, with no change of form that would recompile.
    """

    scales: Array
    directions: Array
    #: How much longer each direction becomes, less one.
    stretches: Array
    rank: Array

    @classmethod
    def diagonal(cls, scales: Array) -> "Metric":
        most = min(len(scales), _MAX_RANK)
        return cls(scales, np.zeros((most, len(scales))), np.zeros(most), np.array(0))

    def push(self, velocity: Array) -> Array:
        """Map a whitened velocity to the target's coordinates."""
        return self.scales * self._stretch(velocity)

    def pull(self, gradient: Array) -> Array:
        """Map a gradient to whitened coordinates."""
        return self._stretch(self.scales * gradient)

    def whiten(self, x: Array) -> Array:
        """Map rows of plain points to whitened coordinates."""
        z, u, stretches = x / self.scales, self.directions[: self.rank], self.stretches[: self.rank]
        return z - (z @ u.T * (stretches / (1 + stretches))) @ u

    def _stretch(self, v: Array) -> Array:
        def add_direction(k: Array, total: Array) -> Array:
            u = engine.take_rows(self.directions, k)
            return total + u * (engine.take_rows(self.stretches, k) * (u @ v))

        return engine.for_loop(self.rank, add_direction, v)


def _mean_square(rows: Array) -> Array:
    return np.einsum("ij,ij->j", rows, rows) / len(rows)


def _principal_directions(x: Array, g: Array) -> Array:
    """Return, as columns, the eigenvectors of the S for which S Cov(g) S = Cov(x)."""
    if x.shape[1] > _DIRECT_LIMIT:
        some = slice(None, None, -(-len(x) // _SPANNING_DRAWS))
        basis = np.linalg.qr(np.concatenate([x[some], g[some]]).T)[0]
        return basis @ _principal_directions(x @ basis, g @ basis)
    cov_x, cov_g = x.T @ x, g.T @ g
    ridge = _RIDGE * np.trace(cov_x) * np.eye(len(cov_x))
    root = np.linalg.cholesky(cov_g + ridge)
    values, vectors = np.linalg.eigh(root.T @ (cov_x + ridge) @ root)
    half = np.linalg.solve(root.T, vectors * np.abs(values) ** 0.25)
    return np.linalg.eigh(half @ half.T)[1]


def estimate(x: Array, g: Array, form: str) -> tuple[Metric, float] | None:
    """Learn a metric from rows of draws and their gradients, if they say enough.

    Returns:
        The metric, and the stiffness of the target under it, to which the step size is inverse:
        energy error grows as the sum of (step size x frequency)**4 (Beskos et al. 2013).
    """
    x, g = x - x.mean(axis=0), g - g.mean(axis=0)
    spread, pull = np.sqrt(_mean_square(x)), np.sqrt(_mean_square(g))
    scales = np.where(pull > 0, np.sqrt(spread / pull), spread)
    if not np.all((scales > 1e-150) & (scales < 1e150)):
        return None
    metric, size, half = Metric.diagonal(scales), len(scales), len(x) // 2
    if form == "diagonal" or size == 1 or half < 4:
        return metric, size**0.25

    # Directions come from one half of the draws and their scales from the other, so that noise is
    # not taken for structure.
    x, g = x / scales, g * scales
    try:
        directions = _principal_directions(x[:half], g[:half])
    except np.linalg.LinAlgError:
        return metric, size**0.25
    var_x, var_g = (_mean_square(rows[half:] @ directions) + _RIDGE for rows in (x, g))
    lengths = (var_x / var_g) ** 0.25
    if len(lengths) == size:  # the scales may take up what most directions have in common
        common = np.sort(lengths)[size // 2]
        metric, lengths = attrs.evolve(metric, scales=scales * common), lengths / common
    order = np.argsort(-np.abs(np.log(lengths)))
    lengths, most = lengths[order], len(metric.stretches)

    # The leapfrog steps for a draw go as the longest scale times the stiffness. Find both for each
    # rank, and weigh them against the cost of applying it.
    ranks, rest = np.arange(len(order) + 1), np.append(lengths, 1.0)[::-1]
    stiffness = (size - len(order) + ranks + np.cumsum(rest**-4)[::-1] - 1) ** 0.25
    cost = np.maximum.accumulate(rest)[::-1] * stiffness * (1 + ranks * size / (30 * size + 600))
    rank = min(most, len(order)) if form == "dense" else int(np.argmin(cost[: most + 1]))
    metric.directions[:rank] = directions.T[order[:rank]]
    metric.stretches[:rank] = lengths[:rank] - 1
    return attrs.evolve(metric, rank=np.array(rank)), float(stiffness[rank])


def longest_scale(x: Array, chain: Array, metric: Metric) -> float:
    """Return the largest whitened standard deviation, in any direction, of rows of some chains."""
    z = metric.whiten(x - x.mean(axis=0))
    variances, half = _mean_square(z), len(z) // 2
    direction = variances
    for _ in range(5):  # power iteration on one half, to be measured on the other
        direction = z[:half] @ direction @ z[:half]
        direction /= np.sqrt(direction @ direction) + 1e-300
    longest, counts = 0.0, np.maximum(np.bincount(chain), 1)
    for along, start in ((z @ direction, half), (z[:, np.argmax(variances)], 0)):
        # No trajectory crosses between separate modes, so the distance between them must not count.
        within = along - (np.bincount(chain, along) / counts)[chain]
        total = along[start:] @ along[start:] / (len(z) - start)
        longest = max(longest, min(total, 4 * (within @ within) / len(z)))
    return float(np.sqrt(longest))
