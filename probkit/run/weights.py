"""Weighted draws: diagnostics, evidence, and resampling for tools that know no weights."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.errors import SamplingError
from probkit.engine import Array, Rng
from probkit.run import inference_data
from probkit.run.runner import Groups

_BLOCK = 2**15
#: The most weights from which the tail's shape is estimated.
_TAIL_SAMPLE = 100_000


def _weights(log_weight: Array, top: float) -> Iterator[tuple[int, Array]]:
    for start in range(0, len(log_weight), _BLOCK):
        yield start, np.exp(log_weight[start : start + _BLOCK] - top)


def _resample_chain(
    log_weight: Array, u: float, pairs: list[tuple[Array, Array]]
) -> tuple[float, ...]:
    """Fill each target from its source by systematic resampling, keeping the order.

    Return the largest log weight, and relative to it the sums of the weights and their squares.
    """
    n, top = len(log_weight), log_weight.max()
    if not np.isfinite(top):
        return top, 0.0, 0.0
    total = squares = 0.0
    for _, w in _weights(log_weight, top):
        total, squares = total + w.sum(), squares + np.einsum("i,i", w, w)
    level, filled, last = u, 0, np.argmax(log_weight)
    for start, w in _weights(log_weight, top - math.log(n / total)):
        w[0] += level
        ends: Array = np.cumsum(w, out=w).astype(np.int64)  # draw i is copied up to ends[i]
        level, end = w[-1], min(int(ends[-1]), n)
        index = np.cumsum(np.bincount(ends - filled)[: end - filled])
        for source, target in pairs:
            source[start:].take(index, axis=0, out=target[filled:end], mode="clip")
        filled = end
    for source, target in pairs:  # rounding may leave the last position open
        target[filled:] = source[last]
    return top, total, squares


def _is_dead(log_weight: Array) -> bool:
    return all(part.max() == -np.inf for part in (log_weight[:100], log_weight))


def _tail_shape(log_weight: Array) -> float:
    sample = log_weight[:, :: -(-log_weight.size // _TAIL_SAMPLE)].ravel()
    sample = sample[sample > -np.inf]
    if len(sample) < 25:
        return math.inf
    if np.count_nonzero(sample > sample.max() - 1e-9) >= 5:  # a ceiling, and no tail to fit
        return 0.0
    return inference_data.pareto_k(sample)


@attrs.frozen(eq=False)
class Weighted:
    """The groups of a weighted run's result, and the figures for its attributes."""

    groups: Groups
    figures: dict[str, Any]

    @classmethod
    def of(cls, groups: Groups, rng: Rng, pooled: bool = False) -> "Weighted":
        raw, log_weight = groups["posterior"], groups["weighted"]["log_weight"]
        if "log_weight" in raw:
            raise SamplingError(
                "A weighted sampler needs the name log_weight. Rename that variable."
            )
        stats = groups.get("sample_stats", {})
        if "lp" in stats:  # it describes a point, so it is resampled with it
            others = {name: x for name, x in stats.items() if name != "lp"}
            both = {**groups, "posterior": {**raw, "/lp": stats["lp"]}, "sample_stats": others}
            result = cls.of(both, rng, pooled)
            del result.groups["weighted"]["/lp"]
            lp = result.groups["posterior"].pop("/lp")
            return cls({**result.groups, "sample_stats": {"lp": lp, **others}}, result.figures)
        if len(log_weight) > 1 and (pooled or any(_is_dead(chain) for chain in log_weight)):
            return cls._pooled(groups, rng)
        resampled = {name: np.empty(x.shape, x.dtype) for name, x in raw.items()}
        jobs = [
            functools.partial(_resample_chain, w, u, [(raw[k][i], resampled[k][i]) for k in raw])
            for i, (w, u) in enumerate(zip(log_weight, rng.random(len(log_weight))))
        ]
        large = log_weight.shape[1] > _BLOCK
        sums = engine.current_session().spread(jobs) if large else [job() for job in jobs]
        tops, totals, squares = np.transpose(sums)
        for chain in np.flatnonzero(~np.isfinite(tops)):
            raise SamplingError(
                "Every weight is zero: the target's log-density is -inf or NaN "
                "at all of the draws. Use more draws, or a proposal that reaches the target."
                if tops[chain] < 0
                else f"Chain {chain} has a log weight of {tops[chain]}."
            )
        scales, n = np.exp(tops - tops.max()), log_weight.size
        total, square = totals @ scales, squares @ scales**2
        figures = {
            "weight_ess": float(total**2 / square),
            "pareto_k": _tail_shape(log_weight),
            "log_evidence": float(tops.max() + math.log(total / n)),
            "log_evidence_se": math.sqrt(max(n * square / total**2 - 1, 0) / max(n - 1, 1)),
        }
        weighted = {**raw, "log_weight": log_weight}
        return cls({**groups, "posterior": resampled, "weighted": weighted}, figures)

    @classmethod
    def _pooled(cls, groups: Groups, rng: Rng) -> "Weighted":
        """Resample across chains, as their weights differ between them, or one has none."""
        raw, log_weight = groups["posterior"], groups["weighted"]["log_weight"]
        joined = {name: x.reshape(1, -1, *x.shape[2:]) for name, x in raw.items()}
        one = cls.of(
            {"posterior": joined, "weighted": {"log_weight": log_weight.reshape(1, -1)}}, rng
        )
        resampled = {
            name: x.reshape(raw[name].shape) for name, x in one.groups["posterior"].items()
        }
        weighted = {**raw, "log_weight": log_weight}
        return cls({**groups, "posterior": resampled, "weighted": weighted}, one.figures)

    @property
    def problems(self) -> list[str]:
        k, ess = self.figures["pareto_k"], self.figures["weight_ess"]
        n = self.groups["weighted"]["log_weight"].size
        # Weights that are nearly equal can fit a heavy tail on a scale too small to matter.
        heavy = (not k <= 0.7 and ess < 0.9 * n) or (k > 0.5 and ess < 0.25 * n)
        if heavy or ess < min(100, 0.1 * n):
            return [
                f"The importance weights are heavy-tailed (Pareto k {k:.2f}, weight ESS {ess:.0f} "
                f"of {n}), so a few draws rule the estimates. Use a wider proposal, nearer the "
                "target."
            ]
        return []
