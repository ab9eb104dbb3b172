"""The mixture that an adaptive proposal fits to warm-up's draws, and its moves."""

import attrs
import numpy as np
from scipy import special

from probkit import engine
from probkit.engine import Array, Rng

#: The weight and degrees of freedom of the component that guards against light tails.
_GUARD_WEIGHT, _GUARD_DF = 0.1, 3.0
#: EM ends when an iteration gains less log-likelihood than this for each row, or after so many.
_TOLERANCE, _ITERATIONS = 1e-3, 30
#: Clusters are tried if the log importance weights of one normal vary by this much beyond noise.
_MISFIT = 0.35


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
        return engine.for_loop(
            self.count, lambda k, total: np.logaddexp(total, self._term(k, u)[0]), -np.inf
        )

    def move(self, u: Array, z: Array, fresh: Array, turn: Array, rng: Rng) -> tuple[Array, Array]:
        """Make a move that is reversible for this mixture, and give ``log q(u) - log q(new)``.

        If ``fresh`` it is an independent draw. Otherwise the component and the t's hidden scale
        are drawn given ``u``, and the move is a Crank-Nicolson step of size ``turn`` within that
        normal (Cotter, Roberts, Stuart and White 2013). ``z`` is standard normal noise.
        """

        # Each component replaces those before it with its share of the weight so far.
        def offer(k: Array, loop: tuple[Array, ...]) -> tuple[Array, ...]:
            here, total, chosen = loop
            (term, distance), weight = self._term(k, u), engine.take_rows(self.weights, k)
            here, total = np.logaddexp(here, term), total + weight
            share = np.where(fresh, weight / total, np.exp(term - here))
            noise = z if self.roots is None else engine.take_rows(self.roots, k) @ z
            own = engine.take_rows(self.df, k), distance, engine.take_rows(self.means, k), noise
            return here, total, engine.select(rng.random() < share, own, chosen)

        start = -np.inf, 0.0, (_GUARD_DF, 0.0, z, z)
        here, _, (df, distance, mean, noise) = engine.for_loop(self.count, offer, start)
        shape, rate = np.where(fresh, df, df + len(u)), np.where(fresh, df, df + distance)
        turn, scale = np.where(fresh, 1.0, turn), np.sqrt(rate / rng.chisquare(shape))
        new = mean + np.sqrt(1 - turn**2) * (u - mean) + turn * scale * noise
        return new, here - self.log_prob(new)


def best_mixture(
    plain: StudentMixture, u: Array, log_prob: Array, clusters: int, worth: float
) -> StudentMixture:
    """Return ``plain`` or up to so many clusters: whichever follows ``log_prob`` best at ``u``.

    Overfitting makes that worse too, so no draws need to be held out. Where the mixture is too
    thin, chains stick, so large importance weights count extra.
    """

    def misfit(mixture: StudentMixture) -> float:
        log_weights = log_prob - mixture.log_prob(u)
        log_weights = np.minimum(log_weights - log_weights.mean(), 500)
        return float(np.mean(abs(log_weights)) + np.log(np.mean(np.exp(log_weights))))

    best, least = plain, misfit(plain)
    if least < _MISFIT + u.shape[1] / np.sqrt(worth):
        return best
    rng = np.random.default_rng(len(u))
    for count in sorted({min(2 + clusters // 5, clusters), clusters}):
        mixture = _fit(u, count, worth, rng)
        if (own := misfit(mixture)) < least:
            best, least = mixture, own
    return best


def _fit(u: Array, clusters: int, worth: float, rng: Rng) -> StudentMixture:
    """Fit normal clusters by EM."""
    block, size = min(len(u), 64), u.shape[1]
    count = min(len(u), 2048) // block * block
    u = u[rng.permutation(len(u))[:count]]
    # With these features each step of EM is one matrix product. It is done in blocks, which are
    # too small for BLAS to start threads: on a busy machine they would cost ten times more.
    squares = (u[:, None] * u[..., None]).reshape(count, -1)
    features = np.column_stack([np.ones(count), u, squares]).reshape(count // block, block, -1)
    columns, seeds = features.transpose(0, 2, 1).copy(), u[:clusters]
    scores = seeds @ columns[:, 1 : size + 1] - np.sum(seeds**2, axis=1)[:, None] / 2
    ridge, levels = 1e-9 * np.eye(size), [-np.inf]
    for _ in range(_ITERATIONS):
        top = scores.max(axis=1, keepdims=True)
        shares = np.exp(scores - top)
        totals = shares.sum(axis=1, keepdims=True)
        sums = (shares / totals @ features).sum(axis=0)
        mass = sums[:, 0] + 1e-9
        means = sums[:, 1 : size + 1] / mass[:, None]
        covs = sums[:, size + 1 :].reshape(-1, size, size) / mass[:, None, None]
        covs -= means[:, None] * means[..., None]
        # A cluster of few draws borrows from the others' shape, and is widened.
        doubt = ((size + 2) / (mass / count * worth + size + 2))[:, None, None]
        covs += doubt * (covs.T @ (mass / count)) + ridge
        levels.append((top + np.log(totals)).sum() / count)
        if len(levels) > 4 and levels[-1] < levels[-2] + _TOLERANCE:
            break
        precisions = np.linalg.inv(covs)
        linear = (precisions @ means[..., None])[..., 0]
        offset = np.log(mass) - (np.linalg.slogdet(covs)[1] + (linear * means).sum(axis=1)) / 2
        scores = np.column_stack([offset, linear, -precisions.reshape(clusters, -1) / 2]) @ columns
    shares = np.maximum(mass / count, 0.02)
    return StudentMixture.of(size, shares / shares.sum(), means, np.linalg.cholesky(covs))
