"""Noticing that tracing has changed something, which compiled code would do once and not again.

Twins refuse a change before it is made. This is the net beneath them, for users' code that was
called as it is, and for what a library does to an argument.
"""

from __future__ import annotations

import collections
import functools
import itertools
import operator
import random
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from probkit.engine.tree import Symbolic, is_traced
from probkit.engine.twins.state import Twin, origin

_ATOMS = (int, float, complex, str, bytes, type(None), np.generic, types.ModuleType, Symbolic, Twin)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_CONTAINERS = (dict, list, tuple, collections.deque)
#: How many objects are searched, how many elements of one container, and of one array.
_OBJECTS, _BREADTH, _ARRAY_SAMPLE = 2000, 50, 1000
_ABSENT = object()


@functools.lru_cache(1024)
def _names(code: types.CodeType) -> frozenset[str]:
    inner = (_names(c) for c in code.co_consts if isinstance(c, types.CodeType))
    return frozenset(code.co_names).union(*inner)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


@functools.lru_cache(1024)
def _slots(kind: type) -> list[tuple[str, Any]]:
    members = [x for cls in kind.__mro__ if "__slots__" in vars(cls) for x in vars(cls).items()]
    return [(name, x) for name, x in members if isinstance(x, types.MemberDescriptorType)]


def _fields(value: Any) -> list[tuple[str, Any]]:
    """Return an object's stored attributes, without running any code of its own."""
    found = []
    for name, slot in _slots(type(value)):  # type: ignore[arg-type]
        try:
            found.append((name, slot.__get__(value)))
        except AttributeError:  # it is not set
            continue
    if type(value).__dictoffset__:
        found += object.__getattribute__(value, "__dict__").items()
    return found


def _random_state(rng: Any) -> Any:
    if isinstance(rng, random.Random):
        return None if isinstance(rng, random.SystemRandom) else rng.getstate()
    state = rng.get_state(legacy=False) if hasattr(rng, "get_state") else rng.bit_generator.state
    return [np.asarray(x).tolist() for x in state["state"].values()], state.get("has_gauss")


class Watch:
    """A record of the users' mutable state that is nearest to some objects."""

    def __init__(self, *roots: Any) -> None:
        #: Each test says whether its state has changed.
        self._tests: list[tuple[str, Callable[[], bool]]] = []
        self._queue = collections.deque(("its arguments", root, False) for root in roots)
        seen: dict[int, Any] = {}
        while self._queue and len(seen) < _OBJECTS:
            label, value, users = self._queue.popleft()
            if id(value) not in seen:
                seen[id(value)] = value
                self._visit(label, value, users)

    def changed(self) -> str | None:
        """Name something that has changed since, and take traced values back out of the state."""
        return next(iter([label for label, test in self._tests if test()]), None)

    def _follow(self, items: Iterable[tuple[str, Any]], users: bool) -> None:
        self._queue += [(n, x, users) for n, x in items if not issubclass(type(x), _ATOMS)]

    def _value(self, label: str, read: Callable[[], Any]) -> None:
        before = read()
        self._tests.append((label, lambda: bool(read() != before)))

    def _binding(self, name: str, read: Callable[[], Any], write: Callable[[Any], Any]) -> None:
        before = read()

        def test() -> bool:
            after = read()
            if after is not before and is_traced(after):
                write(None if before is _ABSENT else before)
            return after is not before

        self._tests.append((repr(name), test))
        self._follow([(repr(name), before)], True)

    def _visit(self, label: str, value: Any, users: bool) -> None:
        """Queue what an object holds. Watch it too, if users' code or objects led to it."""
        kind = type(value)
        if issubclass(kind, np.ndarray):
            if users and value.flags.writeable:
                self._value(label, lambda: value.flat[:: value.size // _ARRAY_SAMPLE + 1].tobytes())
        elif kind is types.FunctionType:
            self._function(value)
        elif kind is types.MethodType:
            self._follow([(label, value.__self__), (label, value.__func__)], users)
        elif kind is functools.partial:
            self._follow([(label, x) for x in (value.func, value.args, value.keywords)], users)
        elif issubclass(kind, _GENERATORS):
            if users:
                self._value(label, lambda: _random_state(value))
        elif issubclass(kind, _CONTAINERS):
            items = value.values() if isinstance(value, dict) else value
            self._follow(((label, x) for x in itertools.islice(items, _BREADTH)), users)
            if users and not isinstance(value, tuple):
                self._container(label, value)
        elif kind.__module__.startswith("probkit.engine"):
            self._follow([(label, x) for name, x in _fields(value) if name == "function"], False)
        elif origin(kind.__module__) == "probkit":
            self._follow(_fields(value), False)
        elif origin(kind.__module__) == "user" and not issubclass(kind, type):
            self._instance(value)

    def _function(self, function: types.FunctionType) -> None:
        space, code = function.__globals__, function.__code__
        cells = zip(code.co_freevars, function.__closure__ or ())
        if origin(space.get("__name__")) != "user" or type(space) is not dict:
            self._follow(((name, _contents(cell)) for name, cell in cells), False)
            return
        for name, cell in cells:
            write = functools.partial(setattr, cell, "cell_contents")
            self._binding(name, functools.partial(_contents, cell), write)
        for name in _names(code) & space.keys():
            read = functools.partial(space.get, name)
            self._binding(name, read, functools.partial(space.__setitem__, name))
        self._follow([("a default argument", function.__defaults__)], True)
        if _names(code) & {"random", "rvs"}:
            self._follow([("NumPy's global generator", np.random.mtrand._rand)], True)

    def _container(self, label: str, container: Any) -> None:
        def read() -> list[Any]:
            return [*(container.values() if isinstance(container, dict) else container)]

        before = read()

        def test() -> bool:
            after = read()
            if len(after) == len(before) and all(map(operator.is_, after, before)):
                return False
            keys = [*container] if isinstance(container, dict) else range(len(after))
            for i in reversed(range(len(after))):
                if is_traced(after[i]) and i < len(before):
                    container[keys[i]] = before[i]
                elif is_traced(after[i]):
                    del container[keys[i]]
            return True

        self._tests.append((label, test))

    def _instance(self, value: Any) -> None:
        before, classes = dict(_fields(value)), type(value).__mro__
        self._follow(((repr(name), x) for name, x in before.items()), True)
        if any(origin(cls.__module__) == "probkit" for cls in classes):  # probkit calls its methods
            for cls in (cls for cls in classes if origin(cls.__module__) == "user"):
                self._follow(((n, x) for n, x in vars(cls).items() if callable(x)), True)

        def test() -> bool:
            changed = False
            for name, after in _fields(value):
                cached = isinstance(getattr(type(value), name, None), functools.cached_property)
                if after is before.get(name, _ABSENT) or (cached and not is_traced(after)):
                    continue
                changed = True
                if is_traced(after) and name in before:
                    object.__setattr__(value, name, before[name])
                elif is_traced(after):
                    object.__delattr__(value, name)
            return changed

        self._tests.append((f"an attribute of a {type(value).__name__}", test))
