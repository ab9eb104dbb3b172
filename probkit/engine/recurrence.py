"""Applying one step again and again to many rows of state, and recording what it passes through."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from probkit.engine import tree
from probkit.engine.control import joined, tally
from probkit.engine.errors import ArgumentError, ArgumentTypeError, CompileError
from probkit.engine.generator import GENERATOR
from probkit.engine.graph import DTYPES, Type
from probkit.engine.loops import when, while_loop
from probkit.engine.primitives.arithmetic import guard
from probkit.engine.primitives.effects import RECORD
from probkit.engine.primitives.results import bind_many
from probkit.engine.program import MAX_CALLBACK_LANES, Program
from probkit.engine.purity import Watch
from probkit.engine.rows import row, stack_rows
from probkit.engine.session import current_session
from probkit.engine.tape import Tape
from probkit.engine.trace import refuse
from probkit.engine.traced import trace_checked
from probkit.engine.tracer import Tracer, node_of, nodes_of
from probkit.engine.twins.arrays import SHARED_ARRAY

#: Takes the settings, one row's state and a generator; returns the next state and an extra.
Step = Callable[[Any, Any, Any], tuple[Any, Any]]
#: Takes a state and the step's extra; returns the values to record, by key.
View = Callable[[Any, Any], dict[Any, Any]]

_MAX_RECORDED = 4096
_WORD = 2**64


class Recurrence:
    """A step function that runs compiled if it can, and else as Python.

    Args:
        step: The function.
        views: What may be recorded; each call chooses one.
        name: What to call the step in messages.
        tunable: Whether the settings will change. If so their floats and arrays are made inputs
            of the compiled code, where it allows that.
        watched: What else the step runs, besides the settings, that may have side effects.
    """

    def __init__(
        self, step: Step, views: Sequence[View], name: str, tunable: bool, watched: Any = None
    ) -> None:
        self._watched = watched
        self._step, self._views, self._name = step, views, name
        self._kinds: tree.Leaves = tree.TUNABLE if tunable else ()
        self._python = current_session().compile is False
        self._program: Program | None = None
        self._traced_for: tuple[Any, Any] = (None, None)
        #: Notices if tuning changes an object in place, which leaves the settings' form as it was.
        self._watch = Watch()
        self._state_types: list[Type] | None = None
        #: The settings that were last prepared, and those of their numbers that are inputs.
        self._prepared: tuple[Any, list[Any]] = (object(), [])
        #: The keys and types of each view's values, once traced.
        self.layouts: list[dict[Hashable, Type]] = [{} for _ in views]
        self._keys: dict[int, set[Hashable]] = {}
        #: How many steps every row had finished when the last call ended, in an error too.
        self.finished = 0

    def prepare(self, settings: Any, state: Any) -> Program | None:
        """Return the program for these settings, tracing again only if a form has changed."""
        types = [(leaf.shape[1:], leaf.dtype.kind) for leaf in tree.leaves(state)]
        if types != self._state_types:  # a step may widen a field that started as 0
            _require_numbers(state)
            self._state_types, self._traced_for = types, (None, None)
            self._prepared = object(), []
        while not self._python and settings is not self._prepared[0]:
            numbers = tree.leaves(settings, self._kinds) if self._kinds else []
            form = self._form(settings, numbers)
            try:
                if form != self._traced_for[0] or self._watch.changed():
                    self._program = self._trace(settings, state)
                    self._watch = Watch(*tree.others(settings)) if self._kinds else Watch()
                self._traced_for = form, settings  # the form holds ids, so keep their objects
                self._prepared = settings, numbers
            except CompileError as error:
                if not self._kinds:
                    current_session().fall_back(self._name, error)
                    self._python = True
                self._kinds = ()
        return None if self._python else self._program

    def _form(self, settings: Any, numbers: list[Any]) -> Any:
        if not self._kinds:
            return id(settings)
        types = [(x.shape, x.dtype) if isinstance(x, np.ndarray) else () for x in numbers]
        floats = [() if kind == ((), float) else kind for kind in types]
        return tree.skeleton(settings, tree.TUNABLE), floats

    def _trace(self, settings: Any, state: Any) -> Program:
        kinds, first = self._kinds, row(state, 0)

        def advance(state: Any, numbers: Any, control: Any, addresses: Any) -> Any:
            steps, chosen, capacity, start, thin = control
            current = tree.rebuild(settings, numbers, kinds)

            def body(loop: tuple[Any, ...]) -> tuple[Any, ...]:
                done, position, wait, state = loop
                tally("steps")
                state, extra = joined(functools.partial(self._step, current), state, GENERATOR)
                for i in range(len(self._views)):
                    write = self._recorder(i, position, capacity, addresses)
                    when((wait == 1) & (chosen == i), write, (state, extra))
                return done + 1, position + (wait == 1), np.where(wait == 1, thin, wait - 1), state

            init = (0, start // thin, thin - start % thin, state)
            given = nodes_of(numbers)
            state = while_loop(lambda loop: loop[0] < steps, body, init)[3]
            if nodes_of(numbers) != given:
                refuse(SHARED_ARRAY)
            return state

        args = (
            first,
            tree.leaves(settings, kinds),
            np.zeros(5, int),
            np.zeros(_MAX_RECORDED, np.uint64),
        )
        traced = trace_checked(advance, args, (settings, self._watched))
        return Program(traced, len(tree.leaves(first)), own_streams=True)

    def _recorder(self, view: int, position: Any, capacity: Any, addresses: Tracer) -> Any:
        def write(both: tuple[Any, Any]) -> tuple[Any, Any]:
            values = {key: node_of(x) for key, x in joined(self._views[view], *both).items()}
            self.layouts[view] = {key: node.type for key, node in values.items()}
            pairs = [n for i, node in enumerate(values.values()) for n in (addresses[i].node, node)]
            bind_many(RECORD, [guard(), position.node, capacity.node, *pairs], None, [])
            return both

        return write

    def __call__(
        self,
        settings: Any,
        state: Any,
        streams: np.ndarray,
        steps: int,
        view: int,
        tape: Tape,
        start: int = 0,
        thin: int = 1,
    ) -> tuple[Any, np.ndarray]:
        """Take steps ``start`` to ``start + steps``, recording the last of every ``thin``.

        Return the new state and streams. The old ones are left as they were.
        """
        self.finished = 0
        program = self.prepare(settings, state)
        if program is None:
            return self._in_python(
                settings, state, streams, range(start, start + steps), view, tape, thin
            )
        addresses = np.empty(_MAX_RECORDED, np.uint64)
        for i, (key, (shape, kind)) in enumerate(self.layouts[view].items()):
            addresses[i] = tape.array(key, shape, DTYPES[kind]).ctypes.data
        control = steps, view, tape.capacity, start, thin
        inputs = [*tree.leaves(state), *self._prepared[1], control, addresses]
        counts = current_session().counts
        counts["steps"] = 0
        try:
            *outputs, streams = program(tape.rows, inputs, np.ascontiguousarray(streams[:, :4]))
        except BaseException:
            # Rows that lag are not known one by one, so assume that one row has all of the lag.
            lag = tape.rows * steps - counts["steps"]
            together = program.traced.calls_python and tape.rows <= MAX_CALLBACK_LANES
            self.finished = max(steps - 1 - (lag // tape.rows if together else lag), 0)
            raise
        self.finished = steps
        return tree.rebuild(program.traced.result, outputs), streams

    def _in_python(
        self,
        settings: Any,
        state: Any,
        streams: np.ndarray,
        steps: range,
        view: int,
        tape: Tape,
        thin: int,
    ) -> tuple[Any, np.ndarray]:
        session = current_session()
        session.engines.add("python")
        states = [row(state, i) for i in range(tape.rows)]
        generators = [_generator(words) for words in streams.tolist()]
        for t in steps:
            for i, rng in enumerate(generators):
                session.poll()
                states[i], extra = self._step(settings, states[i], rng)
                if (t + 1) % thin == 0:
                    values = self._views[view](states[i], extra)
                    if uneven := values.keys() ^ self._keys.setdefault(view, set(values)):
                        raise ArgumentError(
                            f"{self._name} gave {min(map(str, uneven))} on some steps only. "
                            "Give the same statistics on every step, with NaN for a missing one."
                        )
                    for key, value in values.items():
                        value = np.asarray(value)
                        tape.array(key, value.shape, value.dtype)[i, t // thin] = value
            self.finished += 1
        if len(set(map(tree.skeleton, states))) > 1:
            raise ArgumentError(
                f"{self._name} gave states that differ in more than their numbers. Keep the same "
                "fields and lengths, and use a number where a string or None would change."
            )
        return stack_rows(states), np.array([_words(rng) for rng in generators], np.uint64)


def _require_numbers(state: Any) -> None:
    """Refuse a state with an object in it, since all rows would share that one object."""
    for value in tree.others(state):
        if not isinstance(value, str | enum.Enum | None):
            raise ArgumentTypeError(
                f"A state cannot hold a {type(value).__name__}. Use numbers and arrays, or tuples, "
                "lists, dicts and attrs classes of them."
            )


def _generator(words: list[int]) -> np.random.Generator:
    a, b, c, d, spare, value = [*words, 0, 0][:6]
    bits: Any = np.random.PCG64(0)
    state = {"state": a * _WORD + b, "inc": c * _WORD + d | 1}
    bits.state = {"bit_generator": "PCG64", "state": state, "has_uint32": spare, "uinteger": value}
    return np.random.Generator(bits)


def _words(rng: np.random.Generator) -> list[int]:
    full: Any = rng.bit_generator.state
    halves = [half for name in ("state", "inc") for half in divmod(full["state"][name], _WORD)]
    return [*halves, full["has_uint32"], full["uinteger"]]
