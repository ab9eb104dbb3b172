"""Weighted draws: diagnostics, evidence, and resampling for tools that know no weights."""

import functools
import math
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.errors import SamplingError
from probkit.core.resampling import BLOCK, systematic_blocks, weight_sums
from probkit.engine import Array, Rng
from probkit.run import inference_data
from probkit.run.runner import Groups

#: The most weights from which the tail's shape is estimated.
_TAIL_SAMPLE = 100_000


def _resample(log_weight: Array, u: float, pairs: list[tuple[Array, Array]]) -> tuple[float, ...]:
    """Fill each pair's second array from its first, keeping the order. Return the weights' sums."""
    top, total, squares = weight_sums(log_weight)
    blocks = systematic_blocks(log_weight, top + np.log(total), len(log_weight), u) if total else ()
    filled = 0
    for index in blocks:
        for source, target in pairs:
            source.take(index, axis=0, out=target[filled : filled + len(index)], mode="clip")
        filled += len(index)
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
        # lp describes a point, so it is resampled with it.
        sources = [*raw.values(), *([stats["lp"]] if "lp" in stats else [])]
        targets = [np.empty(x.shape, x.dtype) for x in sources]
        # Chains are resampled as one if their weights differ between them, or one has none.
        count = 1 if pooled or any(map(_is_dead, log_weight)) else len(log_weight)

        def rows(x: Array) -> Array:
            return x.reshape(count, -1, *x.shape[2:])

        pairs = [(rows(source), rows(target)) for source, target in zip(sources, targets)]
        jobs = [
            functools.partial(_resample, w, u, [(old[i], new[i]) for old, new in pairs])
            for i, (w, u) in enumerate(zip(rows(log_weight), rng.random(count)))
        ]
        large = count > 1 and log_weight.shape[1] > BLOCK
        sums = engine.current_session().spread(jobs) if large else [job() for job in jobs]
        tops, totals, squares = np.transpose(sums)
        for top in tops[~np.isfinite(tops)]:
            raise SamplingError(
                "Every weight is zero: the target's log-density is -inf or NaN "
                "at all of the draws. Use more draws, or a proposal that reaches the target."
                if top < 0
                else f"A draw has a log weight of {top}."
            )
        scales, n = np.exp(tops - tops.max()), log_weight.size
        total, square = totals @ scales, squares @ scales**2
        figures = {
            "weight_ess": float(total**2 / square),
            "pareto_k": _tail_shape(log_weight),
            "log_evidence": float(tops.max() + math.log(total / n)),
            "log_evidence_se": math.sqrt(max(n * square / total**2 - 1, 0) / max(n - 1, 1)),
        }
        resampled = {
            "posterior": dict(zip(raw, targets)),
            "sample_stats": {**stats, "lp": targets[-1]} if "lp" in stats else stats,
            "weighted": {**raw, "log_weight": log_weight},
        }
        return cls({**groups, **resampled}, figures)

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
