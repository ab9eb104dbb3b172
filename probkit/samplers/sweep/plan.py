"""Choosing an update for every variable of a target."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.kernel import Kernel
from probkit.core.prepared import Prepared
from probkit.core.support import Real, Support, Variables, packed
from probkit.distributions.conjugacy.derive import Conjugacy, Conjugate
from probkit.distributions.model import Model
from probkit.distributions.supports import Integer, Interval
from probkit.engine import Rng
from probkit.engine.structure import Tangled
from probkit.proposals import RandomWalk
from probkit.samplers.metropolis_hastings import MetropolisHastings
from probkit.samplers.nuts import NUTS
from probkit.samplers.slice import Slice
from probkit.samplers.sweep.block import Block
from probkit.samplers.sweep.conjugate import Derived, Marginal
from probkit.samplers.sweep.elements import BOXES, ElementSlice, ElementWalk, Elementwise, Shares
from probkit.samplers.sweep.enumeration import Enumerate, enumeration
from probkit.samplers.sweep.exact import Exact
from probkit.samplers.sweep.nested import Nested, example_point
from probkit.samplers.sweep.origin import model_of
from probkit.samplers.sweep.ties import tied_moves
from probkit.samplers.sweep.updates import Sweep, Update

#: Up to this many numbers, slice sampling beats NUTS.
_FEW = 2
#: Above this many, a kernel that would move independent elements one by one moves them together.
_MANY = 8
#: Above this many, normal effects and their precision hold each other back.
_EFFECTS = 16


@attrs.frozen(eq=False)
class Request:
    """The blocks that were asked for, each with a kernel, an inner request, or None."""

    blocks: Sequence[tuple[tuple[Any, ...], "Kernel | Request | None"]]
    scan: str


def _coordinates(support: Support) -> dict[Any, Support]:
    if not isinstance(support, BOXES):
        raise ArgumentError(f"The coordinates of {support} cannot move one at a time.")
    low, high = (np.broadcast_to(bound, support.shape).ravel() for bound in support.bounds)
    kind = Integer if support.discrete else Interval
    return {
        i: Real() if not support.discrete and (a, b) == (-np.inf, np.inf) else kind(a, b)
        for i, (a, b) in enumerate(zip(low, high))
    }


def _elementwise_form(kernel: Kernel) -> type[Elementwise] | None:
    """Return the update that does for every element at once what a self-tuning kernel does."""
    if not kernel.tunes:
        return None
    if type(kernel) is MetropolisHastings:
        walks = RandomWalk, type(MetropolisHastings().proposal)
        return ElementWalk if type(kernel.proposal) in walks else None
    return ElementSlice if type(kernel) is Slice else None


class Planner:
    """Makes the sweep for one target.

    Args:
        target: The distribution.
        rng: For the kernels to prepare with.
        earlier: The updates of an earlier run, whose tuning is kept.
    """

    def __init__(self, target: Distribution, rng: Rng, earlier: Sequence[Update] = ()) -> None:
        self._target, self._rng = target, rng
        self._earlier = {u.block.keys: u for u in earlier if isinstance(u, Nested | Elementwise)}
        self._parts: Mapping[Any, Support] = packed(target.support).variables
        self._named = isinstance(packed(target.support).layout, Variables)
        model = model_of(target)
        # A tempered model has other conditionals than the ones that its terms suggest.
        exact = model is not None and type(target) is Prepared
        self._conjugacy = Conjugacy(model.graph, model.terms) if exact else None  # type: ignore[union-attr]

    def plan(self, request: Request) -> Update:
        """Return the whole sweep."""
        target, keys = self._target, [key for block, _ in request.blocks for key in block]
        if not keys and all(map(self._has_own, self._parts)):
            return Exact(None, request.scan)
        if not (target.provides("log_prob") or target.provides("conditional")):
            raise ArgumentTypeError(
                f"Gibbs needs a target that defines conditional() or log_prob(), but "
                f"{type(getattr(target, 'source', target)).__name__} has neither."
            )
        if not (self._named or keys or target.support.discrete) and type(target) is Prepared:
            raise ArgumentTypeError(
                f"Gibbs needs a target with conditional() or with named variables, but "
                f"{type(target.source).__name__} has neither. Give blocks, or use another sampler."
            )
        if not self._named and any(isinstance(key, int) for key in keys):
            self._parts = _coordinates(packed(target.support).layout)
        return self._sweep(request, list(self._parts))

    def _has_own(self, key: Any) -> bool:
        target = self._target
        derived = getattr(type(model_of(target)), "conditional", None) is Model.conditional
        if derived or not target.provides("conditional"):
            return False
        return bool(getattr(target, "has_conditional", lambda _: True)(key))

    def _sweep(self, request: Request, scope: Sequence[Any]) -> Sweep:
        updates: list[Update] = []
        for keys, how in request.blocks:
            if unknown := [key for key in keys if key not in scope]:
                raise ArgumentError(
                    f"Gibbs has a block with {unknown[0]!r}, but the variables that it can update "
                    f"are {scope if len(scope) < 30 else f'{scope[0]!r} to {scope[-1]!r}'}."
                )
            if how is None:
                updates += self._automatic(keys)
            elif isinstance(how, Request):
                updates.append(self._sweep(how, keys))
            else:
                updates.append(self._given(keys, how))
        taken = {key for keys, _ in request.blocks for key in keys}
        updates += self._automatic([key for key in scope if key not in taken])
        return Sweep(tuple(updates), request.scan)

    def _block(self, keys: Sequence[Any]) -> Block:
        return Block(self._target, keys, self._parts)

    def _nested(
        self, keys: Sequence[Any], kernel: Kernel, reason: str = "", block: Block | None = None
    ) -> Nested:
        target, name = self._target, type(kernel).__name__
        # Bounds that one variable of a model sets for another need the parents first.
        ordered = [key for key in self._parts if key in keys]
        model = model_of(target)
        moving = model is not None and any(model.graph.nodes[key].moving for key in keys)
        block = block or self._block(ordered if moving else keys)
        if lacking := set(kernel.requires) - {"log_prob"}:
            raise ArgumentTypeError(
                f"{name} needs {min(lacking)}(), which the block {block.text} does not have."
            )
        if len(keys) > 1 and not target.provides("log_prob"):
            raise ArgumentTypeError(
                f"{name} needs the joint density of {block.text}, but the target has only "
                "conditionals of one variable at a time. Give each a block of its own."
            )
        if kernel.uses_gradient and block.variables.discrete:
            raise ArgumentError(
                f"{name} needs a gradient, so it cannot move the discrete variables in the block "
                f"{block.text}. Leave those out of the blocks, or give them Slice()."
            )
        earlier = self._earlier.get(block.keys)
        if isinstance(earlier, Nested) and type(earlier.kernel) is type(kernel):
            kernel = earlier.kernel
        space = Nested(block, kernel).enter(target, example_point(target))[1]
        return Nested(block, kernel.prepare(space, self._rng), reason)

    def _automatic(self, keys: Sequence[Any]) -> list[Update]:
        """Return exact updates where there are any, and else the cheapest generic ones."""
        found: dict[Any, Update] = {}
        for key in filter(self._has_own, keys):
            found[key] = Exact((key,) if self._named or key != "x" else None)
        reasons: dict[Any, str] = {}
        if self._conjugacy is not None:
            reasons = self._conjugacy.obstacles
            conjugates = self._conjugacy.find([key for key in keys if key not in found])
            for conjugate in conjugates:
                sticky = self._follows_effects(conjugate, conjugates)
                update = Derived(self._block(conjugate.names), conjugate, sticky)
                found.update(dict.fromkeys(conjugate.names, update))
        for key in (key for key in keys if key not in found):
            if own := self._alone(key, reasons.get(key, "")):
                found[key] = own
        if rest := [key for key in keys if key not in found]:
            why = "; ".join(
                f"{key}: {reasons[key]}" if len(rest) > 1 else reasons[key]
                for key in rest
                if key in reasons
            )
            found.update(self._remainder(rest, why, found.values()))
        return [*dict.fromkeys(found[key] for key in keys), *self._ties(found)]

    def _ties(self, found: Mapping[Any, Update]) -> list[Update]:
        """Return a joint move of the integers that share terms, if they constrain one another."""
        drawn = [key for key, update in found.items() if isinstance(update, Exact | Derived)]
        whole = [key for key in found if self._parts[key].discrete and key not in drawn]
        # The updates of arrays whose terms were read know how many classes of elements there are.
        classes = {k: u.tables.masks for k, u in found.items() if isinstance(u, Enumerate)}
        classes |= {k: u.shares.masks for k, u in found.items() if isinstance(u, Elementwise)}
        model = model_of(self._target)
        terms = {key: set(model.graph.touched([key])) if model else {""} for key in whole}
        keys = [
            key
            for key in whole
            if (self._parts[key].size > 1 and len(classes.get(key, ())) != 1)
            or any(terms[key] & terms[other] for other in whole if other != key)
        ]
        extra = sum(self._parts[key].size for key in keys if key not in classes)
        moves = tied_moves(self._target, self._block(keys), extra) if keys else None
        return [moves] if moves else []

    def _remainder(
        self, keys: Sequence[Any], why: str, others: Iterable[Update]
    ) -> dict[Any, Update]:
        """Return the one update of the continuous variables that nothing simpler covers."""
        partner, size = self._partner(keys, others), self._block(keys).variables.free_size
        # Two real numbers, as an intercept and a slope, may lie on a ridge that stalls slices.
        ridge = size == 2 and not partner and all(type(self._parts[k]) is Real for k in keys)
        if (size > _FEW or (ridge and model_of(self._target))) and self._has_gradient(keys):
            return dict.fromkeys(keys, self._nested(keys, NUTS(), why))
        if partner is None:
            return dict.fromkeys(keys, self._nested(keys, Slice(), why))
        block = Marginal(self._target, keys, self._parts, partner.conjugate)
        fresh = attrs.evolve(partner, overrelaxed=False)  # its old value is now stale
        pair = Sweep((self._nested(keys, Slice(), why, block), fresh), "systematic")
        return dict.fromkeys([*keys, *partner.block.keys], pair)

    def _follows_effects(self, own: Conjugate, others: Sequence[Conjugate]) -> bool:
        """Say whether a variable is the one precision or variance of a term with many effects."""
        if own.family not in ("Gamma", "InverseGamma") or self._parts[own.names[0]].size > 1:
            return False
        graph = model_of(self._target).graph  # type: ignore[union-attr]
        normal = (name for other in others if "Normal" in other.family for name in other.names)
        many = [name for name in normal if self._parts[name].size > _EFFECTS]
        return not set(graph.touched(own.names)).isdisjoint(graph.touched(many))

    def _partner(self, keys: Sequence[Any], updates: Iterable[Update]) -> Derived | None:
        """Return the exact update that is worth integrating out of some variables' density."""
        model = model_of(self._target)
        if model is None or any(node.moving for node in model.graph.nodes.values()):
            return None
        terms = set(model.graph.touched(keys))
        near = [
            update
            for update in updates
            if isinstance(update, Derived)
            and update.conjugate.cheap
            and terms & set(model.graph.touched(update.block.keys))
        ]
        # Normal effects make a funnel with their scale. Else two parameters of one term trade off.
        normal = [update for update in near if update.conjugate.family.endswith("Normal")]
        if normal:
            return max(normal, key=lambda update: update.block.variables.size)
        return min(near, key=lambda update: update.block.variables.size, default=None)

    def _alone(self, key: Any, reason: str) -> Update | None:
        """Return the update of a variable that is discrete, or has many independent elements."""
        support, block = self._parts[key], self._block([key])
        if support.discrete:
            if update := enumeration(block):
                return update
            reason = "it has too many values to enumerate"
        if support.size > (1 if support.discrete else _FEW) and (
            together := self._together([key], ElementWalk, reason)
        ):
            return together
        return self._nested([key], Slice(), reason) if support.discrete else None

    def _has_gradient(self, keys: Sequence[Any]) -> bool:
        target, trial = self._target, Nested(self._block(keys), NUTS())
        given = type(target) is Prepared and getattr(target.source, "grad", None)
        return bool(given) or not trial.missing_gradient(target, example_point(target))

    def _together(self, keys: Sequence[Any], kind: type[Elementwise], why: str) -> Update | None:
        """Return an update of all of one variable's elements at once, if they are independent."""
        support, block = self._parts[keys[0]], self._block(keys)
        if len(keys) > 1 or not isinstance(support, BOXES):
            return None
        earlier, scales = self._earlier.get(block.keys), np.ones(support.size)
        if isinstance(earlier, kind) and earlier.scales.size == support.size:
            scales = earlier.scales
        try:
            return kind(block, Shares(block), scales, why)
        except Tangled:
            return None

    def _given(self, keys: Sequence[Any], kernel: Kernel) -> Update:
        """Return the update by a given kernel; elementwise if it is one that has such a form."""
        if (kind := _elementwise_form(kernel)) and self._parts[keys[0]].size > _MANY:
            return self._together(keys, kind, "") or self._nested(keys, kernel)
        return self._nested(keys, kernel)
