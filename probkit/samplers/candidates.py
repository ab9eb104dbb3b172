"""Draws from a proposal with their density ratios, as importance and rejection sampling need."""

from typing import Any

import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import SamplingError
from probkit.core.prepared import Prepared
from probkit.distributions.convert import as_distribution, prepare_proposal
from probkit.engine import Array, Function, Rng, vmap
from probkit.samplers.coverage import check_coverage


def as_proposal(value: Any) -> Distribution:
    return as_distribution(value, "The proposal")


class Candidates:
    """A target and a proposal that have been checked against each other."""

    def __init__(self, target: Distribution, proposal: Distribution, check: bool, rng: Rng) -> None:
        self.target = target if isinstance(target, Prepared) else Prepared(target)
        self.proposal = prepare_proposal(proposal, self.target.layout)
        x = self.proposal.sample(rng)
        self.proposal.try_out(x)
        self.target.try_out(np.reshape(x, self.target.shape))
        if check:
            check_coverage(self.target, self.proposal, rng)
        self._one = Function(self._draw_one, "the proposal's draws", batch=self._draw_rows)
        self._confirmed = False

    def draw(self, n: int, rng: Rng) -> tuple[Array, Array]:
        """Return ``n`` proposed points, and log p - log q at each."""
        x, log_ratio = vmap(self._one, n)(rng)
        if not self._confirmed:
            self._confirmed = True
            points = x[:3].reshape(-1, *self.proposal.shape)
            log_q = [self.proposal.density(self.proposal.point(point)) for point in points]
            if not self.target.confirm(x[:3], log_ratio[:3] + log_q):
                self._one.forget()
                return self.draw(n, rng)
        return x, log_ratio

    def _draw_one(self, rng: Rng) -> tuple[Array, Array]:
        y = self.proposal.sample(rng)
        x = np.reshape(y, self.target.shape)
        return x, self._ratio(x, self.target.log_prob(x), self.proposal.log_prob(y))

    def _draw_rows(self, n: int, rng: Rng) -> tuple[Array, Array]:
        y = vmap(self.proposal.sample, n)(rng)
        x = y.reshape(n, *self.target.shape)
        log_p, log_q = vmap(self.target.log_prob)(x), vmap(self.proposal.log_prob)(y)
        return x, self._ratio(x[np.argmax(log_p - log_q == np.inf)], log_p, log_q)

    def _ratio(self, x: Array, log_p: Array, log_q: Array) -> Array:
        log_ratio = np.where(log_p > -np.inf, log_p - log_q, -np.inf)
        engine.check(np.all(log_ratio < np.inf), self._refuse_draw, x)
        return log_ratio

    def _refuse_draw(self, x: Array) -> None:
        raise SamplingError(
            f"The proposal drew {self.target.support.describe(x)}, where its own density is zero "
            "or NaN. Its sample() and log_prob() disagree."
        )
