"""The Gibbs sampler."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.kernel import Kernel, State, Stats, Window
from probkit.core.prepared import Prepared
from probkit.core.registry import register
from probkit.engine import Array, Rng
from probkit.samplers.nesting import as_nested_kernel
from probkit.samplers.sweep.compatibility import check_conditionals
from probkit.samplers.sweep.conjugate import Derived
from probkit.samplers.sweep.enumeration import Enumerate
from probkit.samplers.sweep.exact import Blocks, Exact
from probkit.samplers.sweep.nested import Nested
from probkit.samplers.sweep.origin import Origin
from probkit.samplers.sweep.plan import Planner, Request
from probkit.samplers.sweep.updates import Update


def _as_keys(block: Any) -> tuple[Any, ...]:
    keys = tuple(block) if isinstance(block, tuple | list | range) else (block,)
    keys = tuple(int(key) if isinstance(key, np.integer) else key for key in keys)
    if not keys or len(set(map(repr, keys))) < len(keys) or {*map(type, keys)} - {str, int}:
        raise ArgumentTypeError(
            f"A block must be a variable's name, or a tuple of different names, not {block!r}."
        )
    return keys


def _as_blocks(blocks: Any) -> dict[tuple[Any, ...], Kernel | None] | None:
    if blocks is None:
        return None
    if not isinstance(blocks, Mapping | list | tuple):
        raise ArgumentTypeError(
            f'blocks must be a dict such as {{"k": Slice(), ("a", "b"): NUTS()}}, not {blocks!r}.'
        )
    pairs = blocks.items() if isinstance(blocks, Mapping) else [(block, None) for block in blocks]
    found: dict[tuple[Any, ...], Kernel | None] = {}
    for block, kernel in pairs:
        keys = _as_keys(block)
        if twice := [key for key in keys if any(key in other for other in found)]:
            raise ArgumentError(f"{twice[0]!r} is in two blocks. Give each variable one block.")
        found[keys] = None if kernel is None else as_nested_kernel(kernel, "Gibbs")
    return found


@register("gibbs")
@attrs.frozen(eq=False)
class Gibbs(Kernel):
    """Updates each block of variables in turn, given the newest values of all others.

    One step is one sweep (Geman and Geman 1984). A variable that is in no block is drawn exactly
    if it can be: from the target's own conditional, by conjugacy in a :class:`Model`, or by
    enumeration. The rest get a tuned kernel, as :meth:`describe` shows. Strongly dependent
    variables mix slowly unless they share a block.

    Args:
        blocks: A kernel for each variable or tuple of variables, or None to let Gibbs choose.
            Coordinates of an unnamed vector go by index. A block's statistics are stored with its
            name in front, as in ``a_b_diverging``.
        scan: ``"systematic"`` visits the blocks in order, and ``"random"`` in a new random order
            each sweep. Where the target gives every conditional, each visit is to a random block.
        check: Whether to refuse conditionals that disagree with the joint density or fit none,
            such as ones given a variance for a standard deviation. Turn it off for a collapsed
            sampler.

    >>> import probkit as pk
    >>> target = pk.MultivariateNormal([0, 1], [[1, -0.8], [-0.8, 1.5]])
    >>> pk.Gibbs().sample(target, init=[-3.5, 3], seed=1).posterior["x"].shape
    (16, 1000, 2)
    >>> model = pk.Model(
    ...     rate=pk.Gamma(2, rate=1), n=pk.Poisson(3), y=lambda rate, n: pk.Poisson(rate * (n + 1))
    ... )
    >>> print(pk.Gibbs({"n": pk.Slice()}).describe(model.observe(y=[4, 7])))
    n     Slice
    rate  exact, conjugate Gamma
    """

    blocks: Mapping[Any, Kernel | None] | None = attrs.field(default=None, converter=_as_blocks)
    scan: str = attrs.field(default="systematic")
    check: bool = True
    _plan: Update | None = attrs.field(default=None, kw_only=True, repr=False)
    _origin: Origin | None = attrs.field(default=None, kw_only=True, repr=False)

    requires = ()

    @scan.validator
    def _known(self, _: Any, scan: str) -> None:
        if scan not in ("systematic", "random"):
            raise ArgumentError(f'scan must be "systematic" or "random", not {scan!r}.')

    @property
    def tunes(self) -> bool:
        return self._plan is None or self._plan.tunes

    def prepare(self, target: Distribution, rng: Rng) -> "Gibbs":
        plan = Planner(target, rng, self._updates()).plan(self._request())
        return attrs.evolve(self, plan=plan, origin=None if type(plan) is Exact else Origin(target))

    def verify(self, target: Distribution, x: Array, rng: Rng) -> None:
        own = [update.keys for update in self._updates() if isinstance(update, Exact)]
        if self.check and own:
            keys = None if None in own else [key for keys in own for key in keys or ()]
            check_conditionals(Blocks(target, keys), x, rng)
        finite = [update for update in self._updates() if isinstance(update, Enumerate)]
        with np.errstate(all="ignore"):
            if finite and target.log_prob(x) == -np.inf:  # nothing can be judged from there
                for labels in finite:
                    x = labels.apply(target, x, rng)[0]
            for update in self._updates():
                if self.check or isinstance(update, Nested):
                    x = update.verify(target, x, rng)

    def step(self, target: Distribution, state: State, rng: Rng) -> tuple[State, Stats]:
        if self._origin is not None and not self._origin.fits(target):
            raise ArgumentError(
                "This Gibbs was prepared for another target, whose conditionals would be wrong "
                "here. Call prepare() with the kind of target that step() is given."
            )
        plan = self._plan or Planner(target, np.random.default_rng(0)).plan(self._request())
        x, stats = plan.apply(target, state.x, rng)
        kernels = [update for update in plan.leaves() if isinstance(update, Nested)]
        if flags := [own["diverging"] for k in kernels if "diverging" in (own := k.own(stats))]:
            stats["diverging"] = np.any(np.stack(flags))  # the name that ArviZ looks for
        return self.init(target, x), stats

    def adapt(self, target: Distribution, window: Window) -> "Gibbs":
        if self._plan is None:
            return self
        return attrs.evolve(self, plan=self._plan.adapt(target, window))

    def schedule(self, total: int) -> Iterator[int]:
        """Follow the schedule of the first kernel that has its own."""
        kernels = (update.kernel for update in self._updates() if isinstance(update, Nested))
        own = next((k for k in kernels if type(k).schedule is not Kernel.schedule), None)
        return Kernel.schedule(self, total) if own is None else own.schedule(total)

    def problems(self, stats: Mapping[str, Array]) -> list[str]:
        return [
            f"In the block {update.block.text}: {problem}"
            for update in self._updates()
            if isinstance(update, Nested)
            for problem in update.kernel.problems(update.own(stats))
        ]

    def describe(self, target: Distribution) -> str:
        """Return the plan for a target as text: one line for each block, in order."""
        rows = self._plan_for(target).describe()
        width = max(len(names) for names, _ in rows)
        return "\n".join(f"{names:{width}}  {how}" for names, how in rows)

    def is_exact(self, target: Distribution) -> bool:
        """Say whether the plan for a target draws every block from its exact conditional."""
        exact = Exact | Derived | Enumerate
        return all(isinstance(update, exact) for update in self._plan_for(target).leaves())

    def _plan_for(self, target: Distribution) -> Update:
        with engine.current_session():
            if isinstance(target, Distribution) and not isinstance(target, Prepared):
                target = Prepared(target.with_start(None), flat=True)
            return Planner(target, np.random.default_rng(0)).plan(self._request())

    def _updates(self) -> list[Update]:
        return [] if self._plan is None else list(self._plan.leaves())

    def _request(self) -> Request:
        blocks = (self.blocks or {}).items()
        inner = [(keys, k._request() if type(k) is Gibbs else k) for keys, k in blocks]
        return Request(inner, self.scan)
