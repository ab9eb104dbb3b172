"""Choosing the clusters of an adaptive proposal, by expectation-maximisation."""

import numpy as np

from probkit.engine import Array
from probkit.proposals.adaptation.clusters import StudentMixture

#: EM ends when an iteration gains less log-likelihood than this for each row, or after so many.
_TOLERANCE, _ITERATIONS = 1e-3, 30
#: EM takes at most so many rows, in blocks that are too small for BLAS to start threads: on a busy
#: machine those would cost ten times more.
_ROWS, _BLOCK = 2048, 64
#: Clusters are tried if the log importance weights of one normal vary by this much beyond noise.
_MISFIT = 0.35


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

    least = misfit(plain)
    if least < _MISFIT + u.shape[1] / np.sqrt(worth):
        return plain
    block = min(len(u), _BLOCK)
    rows = np.random.default_rng(len(u)).permutation(len(u))[: min(len(u), _ROWS) // block * block]
    blocks = u[rows].reshape(-1, block, u.shape[1])
    fits = [_fit(blocks, k, worth) for k in sorted({min(2 + clusters // 5, clusters), clusters})]
    return [plain, *fits][np.argmin([least, *map(misfit, fits)])]


def _fit(u: Array, clusters: int, worth: float) -> StudentMixture:
    """Fit normal clusters to (block, row, size) points, starting from the first few."""
    count, size, seeds = u[..., 0].size, u.shape[-1], u[0, :clusters]
    # With these features, each step is one matrix product.
    squares = (u[..., None] * u[..., None, :]).reshape(*u.shape[:2], -1)
    features = np.concatenate([np.ones((*u.shape[:2], 1)), u, squares], axis=-1)
    columns = features.swapaxes(1, 2).copy()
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
