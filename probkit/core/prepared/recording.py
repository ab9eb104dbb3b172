"""Turning a point into a draw: its variables, its derived values, and the density's extras."""

from typing import TYPE_CHECKING

from probkit import engine
from probkit.core.errors import CompileError
from probkit.core.prepared.black_box import BlackBox
from probkit.core.prepared.executors import spread_rows
from probkit.core.support import Packed, Point
from probkit.engine import Array, Function

if TYPE_CHECKING:
    from probkit.core.prepared.target import Prepared


class Recorder:
    """The values to store for points of a target, by name."""

    def __init__(self, target: "Prepared", box: BlackBox) -> None:
        self._target, self._box = target, box
        source, name = target.source, f"the {target.role}'s derived values"
        self._extras = Function(box.extras, target.density.name, batch=box.extras_rows)
        #: Whether code has been traced that records draws without extras, for want of their names.
        self._extras_missed = False
        self._derived = Function(source.derived, name, batch=spread_rows(source.derived))
        self._derives = source.provides("derived")
        self._one = Function(self.one, name)

    def one(self, x: Array) -> dict[str, Array]:
        """Return the values of one point, which may be traced."""
        target = self._target
        values, point = target.support.named(x), target.point
        self._extras.result = blank = self._box.store.blank
        self._extras_missed |= blank is None and engine.tracing()
        if blank:
            if engine.tracing() and target.density.traced(point(x)) is None:
                self._extras.reject(CompileError("the log-density does"))
            values = {**values, **self._extras(point(x))}
        return {**values, **self._derived(point(x))} if self._derives else values

    def rows(self, xs: Array) -> dict[str, Array]:
        """Return the values of each row of an array of points."""
        target, count, blank = self._target, len(xs), self._box.store.blank
        support = target.support
        values = support.columns(xs) if isinstance(support, Packed) else {"x": xs}
        if not (blank or self._derives):
            return values
        if not self._derives or self._derived.traced(target.point(xs[0])) is not None:
            return self._one.rows(count, xs)  # type: ignore[no-any-return]
        points = values if isinstance(target.point(xs[0]), dict) else values["x"]
        extras = self._box.extras_rows(count, points) if blank else {}
        return {**values, **extras, **self._derived.rows(count, points)}

    def try_out(self, x: Array) -> None:
        """Learn the derived values' shapes from Python, then trace them."""
        if self._derives:
            self._derived.result = self._target.source.derived(self._target.point(x))
            self._derived.traced(self._target.point(x))

    def confirm(self, points: list[Point]) -> bool:
        """Say whether code that has been traced so far records what Python would."""
        sound = not (self._extras_missed and self._box.store.blank)
        self._extras_missed &= sound
        if self._derives and points and self._derived.traced(points[0]) is not None:
            compiled = self._derived.rows(len(points), engine.stack_rows(points))
            plain = engine.stack_rows([self._derived(point) for point in points])
            sound &= self._derived.traced(points[0]) is not None and self._derived.confirm(
                compiled, plain
            )
        return sound

    def forget(self) -> None:
        """Trace again when next needed."""
        for function in (self._extras, self._derived, self._one):
            function.forget()
