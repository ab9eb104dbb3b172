"""Saying how a target would be sampled: whether it compiles, and if not, which line stops it."""

import linecache
import re
import textwrap
from typing import Any, Unpack

import attrs
import numpy as np

from probkit import engine
from probkit.core import registry
from probkit.core.kernel import Kernel
from probkit.core.options import Options
from probkit.core.prepared import Prepared
from probkit.core.sampler import Sampler
from probkit.distributions.guards import read_guards
from probkit.engine import Array
from probkit.run.chains import Chains
from probkit.run.choice import choose_sampler
from probkit.run.request import as_sampler, as_target, check_requirements
from probkit.run.settings import Settings
from probkit.run.starts import Starts

_PLACE = re.compile(r"(.+?), line (\d+), in \S+: (.*)", re.DOTALL)
#: How many bounds a report lists.
_LISTED = 12


@attrs.frozen
class Obstacle:
    """Why one piece of code runs as Python."""

    #: The piece of code, such as "the target's log-density".
    what: str
    #: What stopped it, and what to write instead.
    reason: str
    #: Where, if one line is to blame.
    filename: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, what: str, message: str) -> "Obstacle":
        """Read an obstacle from the message of a ``CompileError``."""
        place = _PLACE.fullmatch(message)
        return cls(what, place[3], place[1], int(place[2])) if place else cls(what, message)

    def __str__(self) -> str:
        lines = [f"{self.what[0].upper()}{self.what[1:]} runs as Python."]
        if self.filename and self.line:
            source = linecache.getline(self.filename, self.line).strip()
            lines += [f"  {self.filename}, line {self.line}", *[f"    {source}"] * bool(source)]
        return "\n".join([*lines, f"  Why: {self.reason}."])


@attrs.frozen(repr=False)
class Explanation:
    """What :func:`explain` found. It prints as a short report."""

    #: The registered name of the sampler that would run.
    sampler: str
    #: What does not compile.
    obstacles: tuple[Obstacle, ...]
    #: Whether the log-density has a gradient.
    gradient: bool
    #: The bounds that the function's guards put on single parameters, by name.
    bounds: dict[str, tuple[float, float]]
    #: Whether guards reject points between those bounds too.
    wall: bool
    #: What the sampler says it would do with this target, if it says.
    plan: str

    @property
    def compiles(self) -> bool:
        """Whether everything compiles."""
        return not self.obstacles

    def __str__(self) -> str:
        lines = [str(obstacle) for obstacle in self.obstacles] or ["It compiles."]
        lines.append(f"Gradient: {'yes' if self.gradient else 'no'}")
        if self.bounds:
            lines.append("Bounds from its guards:")
            listed = list(self.bounds.items())[:_LISTED]
            lines += [f"  {low:g} < {name} < {high:g}" for name, (low, high) in listed]
            lines += [f"  and {len(self.bounds) - _LISTED} more"] * (len(self.bounds) > _LISTED)
        if self.wall:
            lines.append("Some of its guards are no bounds on single parameters.")
        lines.append(f"Sampler: {self.sampler}")
        return "\n".join([*lines, textwrap.indent(self.plan, "  ")]).rstrip()

    __repr__ = __str__


def explain(
    target: Any, sampler: Sampler | str | None = None, **options: Unpack[Options]
) -> Explanation:
    """Say how :func:`sample` would go about the same arguments, without sampling.

    The report says whether the code compiles and, if not, which line stopped it and what to write
    instead. It also gives the bounds that guards put on parameters, and the sampler.

    >>> import probkit as pk
    >>> report = pk.explain(lambda x: -x if x > 0 else -np.inf, init=1.0)
    >>> report.compiles, report.bounds
    (True, {'x': (0.0, inf)})
    """
    settings = Settings.of({**options, "compile": None})
    with engine.Session(threads=settings.threads) as session, np.errstate(all="ignore"):
        named = None if sampler is None else as_sampler(sampler)
        source = as_target(target, settings, named)
        flat = Chains.prepare_target(source)
        chosen = choose_sampler(flat, settings) if named is None else named
        check_requirements(chosen, source)
        bounds: dict[str, tuple[float, float]] = {}
        gradient = wall = False
        if flat.provides("log_prob"):
            x = Starts(flat, settings, 1, free=False).example
            flat.try_out(x)
            gradient = flat.missing_gradient(x) is None
            bounds, wall = _guards(flat, x)
        plan = str(chosen.describe(flat)) if hasattr(chosen, "describe") else ""
        _rehearse(chosen, flat, settings, black_box=bool(session.reasons))
    obstacles = tuple(Obstacle.of(*item) for item in session.reasons.items())
    return Explanation(registry.name_of(chosen), obstacles, gradient, bounds, wall, plan)


def _guards(target: Prepared, x: Array) -> tuple[dict[str, tuple[float, float]], bool]:
    found = read_guards(target, x)
    if found is None:
        return {}, False
    names = [
        f"{name}[{', '.join(map(str, index))}]" if index else name
        for name, part in target.layout.variables.items()
        for index in np.ndindex(part.shape)
    ]
    ends = zip(names, found.low.tolist(), found.high.tolist())
    bounds = {name: (low, high) for name, low, high in ends if (low, high) != (-np.inf, np.inf)}
    return bounds, found.wall


def _rehearse(sampler: Sampler, target: Prepared, settings: Settings, black_box: bool) -> None:
    """Trace the rest of the code that would run. Spare a black box, which may be slow."""
    if isinstance(sampler, Kernel):
        if not (black_box and type(sampler).__module__.startswith("probkit.")):
            Chains(sampler, target, settings).work(1)
        return
    examples = {"sample": settings.rng("explain"), "quantile": np.full(target.shape, 0.5)}
    for name in examples.keys() & set(sampler.requires):
        getattr(target, name).traced(examples[name])
