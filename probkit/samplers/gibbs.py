"""The Gibbs sampler."""

from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError
from probkit.core.kernel import Kernel, State, Stats
from probkit.core.registry import register
from probkit.engine import Array, Rng
from probkit.samplers.blocks import Blocks
from probkit.samplers.compatibility import check_conditionals


@register("gibbs")
@attrs.frozen(eq=False)
class Gibbs(Kernel):
    """Draws each block in turn from its distribution given the newest values of all others.

    The conditionals belong to the target: :class:`Conditionals`, or any distribution with a
    ``conditional`` method. One step is one sweep (Geman and Geman 1984). Strongly dependent blocks
    mix slowly.

    Args:
        scan: ``"systematic"`` visits the blocks in order. ``"random"`` makes as many visits, each
            to a block chosen at random.
        check: Whether to refuse conditionals that fit no joint distribution, such as ones given a
            variance for a standard deviation. Turn it off for a collapsed sampler.

    >>> import probkit as pk
    >>> target = pk.MultivariateNormal([0, 1], [[1, -0.8], [-0.8, 1.5]])
    >>> pk.Gibbs().sample(target, init=[-3.5, 3], seed=1).posterior["x"].shape
    (16, 1000, 2)
    """

    scan: str = attrs.field(default="systematic", kw_only=True)
    check: bool = attrs.field(default=True, kw_only=True)

    requires = ("conditional",)

    @scan.validator
    def _known(self, _: Any, scan: str) -> None:
        if scan not in ("systematic", "random"):
            raise ArgumentError(f'scan must be "systematic" or "random", not {scan!r}.')

    def verify(self, target: Distribution, x: Array, rng: Rng) -> None:
        if self.check:
            check_conditionals(Blocks(target), x, rng)

    def step(self, target: Distribution, state: State, rng: Rng) -> tuple[State, Stats]:
        blocks = Blocks(target)

        def visit(x: Array, i: Array) -> tuple[Array, None]:
            return blocks.redraw(i, x, rng), None

        x, count = state.x, len(blocks)
        if self.scan == "random":
            x, _ = engine.scan(visit, x, rng.integers(count, size=count))
        elif blocks.many:
            x, _ = engine.scan(visit, x, np.arange(count))
        else:
            for i in range(count):
                x = blocks.redraw(i, x, rng)
        return self.init(target, x), {}
