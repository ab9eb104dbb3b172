"""A function of one point that is traced once, and then used compiled if it can be."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from probkit.engine import tree
from probkit.engine.errors import ArgumentError, CompileError
from probkit.engine.generator import GENERATOR, is_generator
from probkit.engine.primitives.arithmetic import guard
from probkit.engine.primitives.effects import CALLBACK
from probkit.engine.primitives.results import bind_many
from probkit.engine.program import Program
from probkit.engine.rows import row, stack_rows
from probkit.engine.session import current_session
from probkit.engine.trace import current, refuse, tracing
from probkit.engine.traced import Traced, blank, trace_checked, type_of
from probkit.engine.tracer import nodes_of, with_nodes


def agree(compiled: Any, plain: Any) -> bool:
    """Say whether two results are the same, but for the rounding of a different order of sums."""
    first, second = tree.leaves(compiled), tree.leaves(plain)
    return len(first) == len(second) and all(
        np.shape(a) == np.shape(b)
        and np.all(
            (abs(1.0 * a - b) <= 1e-7 * (1 + np.minimum(abs(1.0 * a), abs(1.0 * b))))
            | (a == b)
            | ((a != a) & (b != b))
        )
        for a, b in zip(first, second)
    )


class Function:
    """Code for one point. Called on plain values it runs as Python; traced, it costs one node.

    It is traced when first needed, and keeps the data of that moment. If that fails, compiled code
    calls it as Python, provided that the shape of its result is known.

    Args:
        function: The code.
        name: What to call it in messages.
        result: A result of the right shapes and types.
        batch: A faster way than a loop to run it as Python on many rows. It takes their number,
            then the arguments.
        rewrite: A pass that simplifies its graph, given the inputs and outputs.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        name: str = "",
        result: Any = None,
        batch: Callable[..., Any] | None = None,
        rewrite: Any = None,
    ) -> None:
        self.function = function
        self.name = name or getattr(function, "__qualname__", type(function).__name__)
        self.result, self.batch, self.rewrite = result, batch, rewrite
        #: Why it runs as Python, if it does.
        self.refusal: CompileError | None = None
        self._traces: dict[Hashable, tuple[Traced, Any]] = {}
        self._programs: dict[Traced, Program] = {}

    def reject(self, error: CompileError) -> None:
        """Run as Python from now on."""
        current_session().fall_back(self.name, error)
        self.refusal = error

    def traced(self, *args: Any) -> Traced | None:
        """Return the graph for arguments of these shapes, or None if it must run as Python."""
        if self.refusal or current_session().compile is False:
            return None
        args = tuple(GENERATOR if is_generator(arg) else arg for arg in args)
        types = tuple(map(type_of, tree.leaves(args)))
        key = tree.skeleton(args), types
        if key not in self._traces:
            blanks = tree.rebuild(args, map(blank, types))
            try:
                traced = trace_checked(self.function, blanks, self.function, rewrite=self.rewrite)
            except CompileError as error:
                self.reject(error)
                return None
            self._traces[key] = traced, blanks  # the key holds ids, so keep their objects
        return self._traces[key][0]

    def __call__(self, *args: Any) -> Any:
        if not tracing():
            return self.function(*args)
        traced = self.traced(*args)
        if traced is not None:
            return traced(nodes_of(args))
        if self.result is None or any(map(is_generator, args)):
            refuse(f"{self.name} runs as Python ({self.refusal})")
        nodes = nodes_of(args)
        template = tree.rebuild(args, [blank(node.type) for node in nodes])
        bare = all(isinstance(arg, np.ndarray) for arg in template)

        def answer(leaves: list[Any]) -> list[Any]:
            rows = self._python_rows(
                len(leaves[0]), leaves if bare else tree.rebuild(template, leaves)
            )
            return [rows] if type(rows) is np.ndarray else tree.leaves(rows)

        trace, types = current(), tuple(map(type_of, tree.leaves(self.result)))
        trace.calls_python = True
        results = bind_many(CALLBACK, [guard(), trace.handle(answer), *nodes], types, types)
        return with_nodes(self.result, results)

    def _python_rows(self, count: int, args: Sequence[Any]) -> Any:
        if self.batch is not None:
            return self.batch(count, *args)
        session, results = current_session(), []
        for i in range(count):
            session.poll()
            results.append(self.function(*row(args, i)))
        return stack_rows(results)

    def rows(self, count: int, *args: Any, shared: int = 0) -> Any:
        """Run on each of ``count`` rows of the arguments, but for the last ``shared`` of them.

        A generator among the arguments gives each row a random stream.
        """
        mapped, fixed = args[: len(args) - shared], args[len(args) - shared :]
        leaves = tree.leaves(mapped)
        if any(np.shape(leaf)[:1] != (count,) for leaf in leaves):
            shapes = [np.shape(leaf) for leaf in leaves]
            raise ArgumentError(f"vmap needs arrays of one length, not of the shapes {shapes}.")
        one = tree.rebuild(
            mapped, [x[0] if count else np.zeros(x.shape[1:], x.dtype) for x in leaves]
        )
        traced = self.traced(*one, *fixed)
        if traced is not None and not (traced.calls_python and self.batch):
            rng = next(filter(is_generator, args), None)
            key = [] if rng is None else [rng.bit_generator.random_raw(4)]
            first_use = traced not in self._programs
            if first_use:
                self._programs[traced] = Program(traced, len(leaves))
            outputs = self._programs[traced](count, tree.leaves(args), *key)
            result = tree.rebuild(traced.result, outputs)
            unchecked = first_use and count and rng is None and not traced.graph.pinned
            if not unchecked or self.confirm(
                row(result, 0), self.function(*row(mapped, 0), *fixed)
            ):
                return result
        current_session().engines.add("python")
        if not fixed:
            return self._python_rows(count, args)
        return Function(lambda *own: self.function(*own, *fixed))._python_rows(count, mapped)

    def confirm(self, compiled: Any, plain: Any) -> bool:
        """Compare a compiled result with Python's. If they differ, run as Python from now on."""
        with np.errstate(all="ignore"):
            if agree(compiled, plain):
                return True
        self.reject(CompileError(f"compiled it gave {compiled}, where Python gives {plain}"))
        return False

    def forget(self) -> None:
        """Trace again when next needed, because something that it calls has been rejected."""
        self._traces.clear()
