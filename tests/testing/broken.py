"""Samplers, proposals and distributions with one fault each, and right ones beside them."""

import attrs
import numpy as np
from scipy import special

import probkit as pk


@attrs.frozen
class Multiplicative(pk.Proposal):
    #: 1 is right, 0 leaves the Hastings term out, and -1 swaps it.
    sign: float = 1.0

    def propose(self, x, rng):
        z = 0.7 * rng.standard_normal(np.shape(x))
        return x * np.exp(z), self.sign * np.sum(z)


@attrs.frozen
class Langevin(pk.Kernel):
    sign: float = 1.0
    #: 0.5 is right, and 1 uses the variance as the standard deviation.
    power: float = 0.5
    variance: float = 0.8
    uses_gradient = True

    def step(self, target, state, rng):
        def log_q(end, start):
            return -np.sum((end.x - start.x - self.variance / 2 * start.grad) ** 2) / 2

        noise = self.variance**self.power * rng.standard_normal(state.x.shape)
        new = self.init(target, state.x + self.variance / 2 * state.grad + noise)
        log_hastings = (log_q(state, new) - log_q(new, state)) / self.variance
        return pk.metropolis_accept(state, new, self.sign * log_hastings, rng)


@attrs.frozen
class Walk(pk.Kernel):
    scale: float = 1.5
    #: The factor by which it gets a normal's variance wrong.
    heat: float = 1.0

    def step(self, target, state, rng):
        new = self.init(target, state.x + self.scale * rng.standard_normal(state.x.shape))
        excess = (new.log_prob - state.log_prob) * (1 / self.heat - 1)
        return pk.metropolis_accept(state, new, np.where(np.isfinite(excess), excess, 0), rng)


class TunesTheWrongWay(Walk):
    def adapt(self, target, window):
        return attrs.evolve(self, scale=self.scale * np.exp(-window.stats["accepted"].mean()))


class Stale(Walk):
    def step(self, target, state, rng):
        new, stats = super().step(target, state, rng)
        return attrs.evolve(state, x=new.x), stats


class StaleGradient(Langevin):
    def step(self, target, state, rng):
        new, stats = super().step(target, state, rng)
        return attrs.evolve(new, grad=state.grad), stats


class Still(pk.Kernel):
    def step(self, target, state, rng):
        return state, {}


class OnALine(pk.Proposal):
    def propose(self, x, rng):
        return x + rng.standard_normal(), 0.0


class TunesItself(pk.Kernel):
    def __init__(self):
        self.scale, self.steps, self.accepted = 1.0, 0, 0

    def step(self, target, state, rng):
        state, stats = Walk(self.scale).step(target, state, rng)
        self.steps, self.accepted = self.steps + 1, self.accepted + stats["accepted"]
        if self.steps % 100 == 0:
            self.scale, self.accepted = self.scale * np.exp(self.accepted / 100 - 0.44), 0
        return state, stats


@attrs.frozen(eq=False)
class Scaled(pk.State):
    scale: float = 1.0


class TunesItsState(pk.Kernel):
    def init(self, target, x):
        return Scaled(x, target.log_prob(x))

    def step(self, target, state, rng):
        new = self.init(target, state.x + state.scale * rng.standard_normal(state.x.shape))
        new, stats = pk.metropolis_accept(state, new, 0.0, rng)
        scale = state.scale * np.exp(0.01 * (stats["acceptance_rate"] - 0.44))
        return attrs.evolve(new, scale=scale), stats


class IgnoresItsGenerator(pk.Sampler):
    requires = ("sample",)

    def draw(self, target, n, rng):
        return pk.Draws(target.sample(np.random.default_rng(), n))


class TwoFaced(pk.Kernel):
    def step(self, target, state, rng):
        return Walk(0.2 if pk.engine.tracing() else 2.0).step(target, state, rng)


class TooWide(pk.Sampler):
    requires = ("sample",)

    def draw(self, target, n, rng):
        x = target.sample(rng, n)
        return pk.Draws(target.mean() + (x - target.mean()) * np.sqrt(1.02))


class ForgetsTheProposal(pk.Sampler):
    def draw(self, target, n, rng):
        x = rng.normal(0, 3, (n, *target.shape))
        return pk.Draws(x, pk.vmap(target.log_prob)(x))


@attrs.frozen
class Weighs(pk.Sampler):
    """Importance sampling. Its draws are right whatever the fields are, but not its evidence."""

    offset: float = 0.0
    normalises: bool = False
    #: Each draw is repeated so often, which the reported error does not know.
    copies: int = 1

    def draw(self, target, n, rng):
        proposal = pk.Normal(0, 2.5, shape=target.shape)
        x = np.repeat(proposal.sample(rng, -(-n // self.copies)), self.copies, axis=0)[:n]
        log_weight = pk.vmap(lambda x: target.log_prob(x) - np.sum(proposal.log_prob(x)))(x)
        if self.normalises:
            log_weight -= special.logsumexp(log_weight) - np.log(n)
        return pk.Draws(x, log_weight + self.offset)


class ForNumbersOnly(pk.Kernel):
    def step(self, target, state, rng):
        new = self.init(target, np.array([state.x.item() + 2 * rng.standard_normal()]))
        return pk.metropolis_accept(state, new, 0.0, rng)


class SaysItIsForNumbersOnly(Walk):
    def prepare(self, target, rng):
        if target.shape != (1,):
            raise pk.ArgumentError("It moves one number.")
        return self


class ScalesByThePosition(pk.Proposal):
    def propose(self, x, rng):
        return pk.Normal(x, x).sample(rng), 0.0


@attrs.frozen
class Gaussian(pk.Distribution):
    """Each method has a standard deviation of its own."""

    density: float = 2.0
    draws: float = 2.0
    quantiles: float = 2.0
    cumulative: float = 2.0

    def log_prob(self, x):
        return -((x / self.density) ** 2) / 2

    def sample(self, rng, size=None):
        return rng.normal(0, self.draws, size)

    def quantile(self, u):
        return self.quantiles * special.ndtri(u)

    def cdf(self, x):
        return special.ndtr(x / self.cumulative)


class OutsideItsSupport(Gaussian):
    support = pk.Positive()


class MixesUpABatch(pk.Distribution):
    support = pk.Real(2)
    vectorized = True

    def quantile(self, u):
        return np.cumsum(special.ndtri(u), axis=0)
