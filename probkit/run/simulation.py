"""Running a model at many draws of its variables: compiled where Python agrees with the result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from probkit import engine
from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError, CompileError
from probkit.core.prepared.executors import spread_rows
from probkit.core.support import Point
from probkit.distributions.model import Graph, Values
from probkit.distributions.model.batches import draws_like, log_probs
from probkit.distributions.model.data import as_record
from probkit.engine import Array, Rng

Names = str | Sequence[str]

#: At how many draws compiled results are compared with Python's.
_CHECKS = 8


def among(names: Names, allowed: Sequence[str], keyword: str) -> list[str]:
    """Return the names that a keyword was given, which must be among those allowed."""
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in allowed]:
        raise ArgumentError(f"{keyword} names {unknown}, but must choose from {list(allowed)}.")
    return names


@attrs.frozen(eq=False)
class Simulation:
    """Draws some of a graph's variables, given the others, and returns the values to keep."""

    graph: Graph
    drawn: Sequence[str]
    keep: Sequence[str] | None
    given: Sequence[str]

    def __attrs_post_init__(self) -> None:
        for name in self.drawn:
            if "sample" not in self.graph.nodes[name].capabilities:
                raise ArgumentTypeError(
                    f"The distribution of {name!r} has no exact draws: it is improper or not "
                    "normalised, or defines no sample(). Change it, or pass draws of it as idata."
                )
        if not self.outputs:
            raise ArgumentError(
                "There is nothing to predict: the posterior holds every variable of the model, "
                "and it has no derived quantity."
            )

    @property
    def parents_of_variables(self) -> set[str]:
        return self.graph.ancestors(self.graph.names("latent", "observed"))

    @property
    def outputs(self) -> Sequence[str]:
        varying = self.graph.descendants([*self.given, *self.drawn])
        derived = (self.graph.nodes[n] for n in self.graph.names("derived") if n in varying)
        found = [*self.drawn, *(node.name for node in derived if node.recorded)]
        return found if self.keep is None else among(self.keep, [*found, *self.given], "keep")

    def rows(self, count: int, given: Point, rng: Rng) -> dict[str, Array]:
        """Simulate once for each row of the given variables."""
        function = engine.Function(self.__call__, "the predictions", batch=_seeded_rows(self))
        if function.traced(engine.row(given, 0), rng) and (fault := self._check(count, given)):
            function.reject(fault)
        return function.rows(count, given, rng)  # type: ignore[no-any-return]

    def __call__(self, x: Point, rng: Rng) -> dict[str, Array]:
        values, fresh = self._draw(x, rng)
        return {n: as_record(fresh[n] if n in fresh else values[n]) for n in self.outputs}

    def _draw(self, x: Point, rng: Rng) -> tuple[Values, Point]:
        nodes = self.graph.nodes
        return self._forward(x, lambda name, own: draws_like(own, nodes[name].shape, rng))

    def _forward(
        self, x: Point, draw: Callable[[str, Distribution], Array]
    ) -> tuple[Values, Point]:
        values, fresh = self.graph.at(x), {}
        held = self.parents_of_variables.intersection(self.graph.names("observed"))
        for name in self.drawn:
            fresh[name] = draw(name, values.distribution(name))
            if name not in held:
                values[name] = fresh[name]
        return values, fresh

    def _replay(self, row: tuple[Point, Point]) -> dict[str, Array]:
        """Return the log-density of each fresh draw, and the derived values that follow."""
        x, fresh = row
        values = self._forward(x, lambda name, _: fresh[name])[0]
        dense = (n for n in fresh if "log_prob" in self.graph.nodes[n].capabilities)
        found = {  # the density of a huge count is a difference of huge terms, so allow for those
            n: log_probs(values.distribution(n), fresh[n]) / (1 + 1e-6 * np.max(abs(fresh[n])))
            for n in dense
        }
        return found | {n: as_record(values[n]) for n in self.outputs if n not in {*x, *fresh}}

    def _check(self, count: int, given: Point) -> CompileError | None:
        """Compare traced code with Python at some of Python's draws, as their streams differ."""
        rng, points = np.random.default_rng(0), [engine.row(given, i) for i in _spread(count)]
        rows = engine.stack_rows([(x, self._draw(x, rng)[1]) for x in points])
        replay = engine.Function(self._replay)
        with engine.Session(threads=1):  # a density that does not compile is no fault here
            return _difference(self._replay, rows, replay.rows(len(points), rows))


def pointwise_rows(
    graph: Graph, names: Sequence[str], count: int, given: Point
) -> dict[str, Array]:
    """Return the independent parts of some terms, at each row of the given variables."""

    def pointwise(x: Point) -> dict[str, Array]:
        values = graph.at(x)
        return {name: values.pointwise(name) for name in names}

    function = engine.Function(pointwise, "the likelihood", batch=spread_rows(pointwise))
    rows: dict[str, Array] = function.rows(count, given)
    if function.traced(engine.row(given, 0)) and (fault := _difference(pointwise, given, rows)):
        function.reject(fault)
        rows = function.rows(count, given)
    return rows


def _seeded_rows(function: Callable[[Point, Rng], Any]) -> Callable[..., Any]:
    """Run as Python with a seed for each row, so that it does not matter which worker gets it."""
    spread = spread_rows(lambda row: function(row[0], np.random.default_rng(row[1])))
    return lambda count, x, rng: spread(count, (x, rng.integers(2**63, size=(count, 2))))


def _spread(count: int) -> list[int]:
    return sorted({i * (count - 1) // (_CHECKS - 1) for i in range(_CHECKS)})


def _difference(
    function: Callable[[Any], dict[str, Array]], args: Any, compiled: Mapping[str, Array]
) -> CompileError | None:
    """Say where Python gives other results than the compiled rows, among a few of them."""
    chosen: set[int] = set()
    for rows in compiled.values():
        chosen.update(_spread(len(rows)))
        if np.isnan(np.max(rows, initial=0)):  # Python may have an error that says why
            chosen.add(int(np.argmax(np.isnan(rows).reshape(len(rows), -1).any(axis=1))))
    for i in sorted(chosen):
        for name, plain in function(engine.row(args, i)).items():
            if not engine.agree(value := compiled[name][i], plain):
                return CompileError(f"compiled, {name!r} gave {value}, where Python gives {plain}")
    return None
