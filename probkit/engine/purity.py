"""Noticing that a function changes something, which compiled code would do once and not again."""

from __future__ import annotations

import collections
import functools
import random
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from probkit.engine.tree import Symbolic, is_traced

_TRUSTED = frozenset({*sys.stdlib_module_names, "attr", "numpy", "pandas", "probkit", "scipy"})
_ATOMS = (int, float, complex, str, bytes, type(None), np.generic, np.ufunc, Symbolic)
#: How many elements of one container are searched, and how many of one array are compared.
_BREADTH, _ARRAY_SAMPLE = 200, 100_000
_ABSENT = object()


def _trusted(module: Any) -> bool:
    return str(module).partition(".")[0] in _TRUSTED


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _cell(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, list):
        return len(before) == len(after) and all(a is b for a, b in zip(before, after))
    return bool(before == after)


class Watch:
    """A record of the mutable state that some objects' code can reach by name.

    It follows closures, defaults, containers, and the globals and attributes that the code names.
    """

    def __init__(self, *roots: Any) -> None:
        self._seen: dict[int, Any] = {}
        self._names = {"__call__"}
        self._spaces: list[tuple[Any, set[str]]] = []
        self._probes: list[tuple[str, Callable[[], Any], Any, Callable[[Any], Any] | None]] = []
        self._queue: list[tuple[str, Any]] = [("its arguments", root) for root in roots]
        while self._queue:
            while self._queue:
                self._visit(*self._queue.pop())
            for space, done in self._spaces:
                for name in self._names - done:
                    done.add(name)
                    self._entry(space, name)
        if "rvs" in self._names:
            self._visit("NumPy's global generator", np.random.mtrand._rand)

    def changed(self) -> str | None:
        """Name something that has changed since, and take traced values back out of the state."""
        found = "a generator of its own" if "default_rng" in self._names else None
        for label, read, before, restore in self._probes:
            after = read()
            if not _same(before, after):
                found = label
                if restore is not None and is_traced(after):
                    restore(before)
        return found

    def _watch(
        self, label: str, read: Callable[[], Any], restore: Callable[[Any], Any] | None = None
    ) -> None:
        self._probes.append((label, read, read(), restore))

    def _entry(self, space: Any, name: str) -> None:
        def restore(before: list[Any]) -> None:
            if before[0] is _ABSENT:
                del space[name]
            else:
                space[name] = before[0]

        if name in space:
            self._queue.append((repr(name), space[name]))
        if not _trusted(space.get("__name__")):
            writable = isinstance(space, dict)
            self._watch(
                repr(name), lambda: [space.get(name, _ABSENT)], restore if writable else None
            )

    def _visit(self, label: str, value: Any) -> None:
        if isinstance(value, _ATOMS) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        self._queue += [(label, inner) for inner in self._inspect(label, value)]

    def _inspect(self, label: str, value: Any) -> list[Any]:
        """Watch one object, and return others that it holds."""
        if isinstance(value, np.ndarray):
            if value.flags.writeable:
                self._watch(label, lambda: value.flat[:: value.size // _ARRAY_SAMPLE + 1].tobytes())
        elif isinstance(value, types.FunctionType):
            return self._function(value)
        elif isinstance(value, types.MethodType | types.BuiltinMethodType):
            return [value.__self__, getattr(value, "__func__", None)]
        elif isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        elif isinstance(value, property | classmethod | staticmethod):
            return [value.fget if isinstance(value, property) else value.__func__]
        elif isinstance(value, np.random.Generator):
            self._watch(label, lambda: repr(value.bit_generator.state))
        elif isinstance(value, np.random.RandomState):
            self._watch(label, lambda: _legacy_state(value))
        elif isinstance(value, random.Random):
            self._watch(label, value.getstate)
        elif isinstance(value, dict | list | set | collections.deque | tuple):
            return self._container(label, value)
        elif isinstance(value, Iterator):
            self._watch(label, object)  # its position cannot be read, so assume that it moved
        else:
            return self._instance(label, value)
        return []

    def _function(self, function: types.FunctionType) -> list[Any]:
        if not _trusted(function.__module__):
            self._names.update(_names(function.__code__))
            self._spaces += [(function.__globals__, set()), (vars(function), set())]
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            self._queue.append((repr(name), _cell(cell)))
            self._watch(
                repr(name),
                lambda cell=cell: [_cell(cell)],  # type: ignore[misc]
                lambda before, cell=cell: setattr(cell, "cell_contents", before[0]),  # type: ignore[misc]
            )
        return [function.__defaults__, function.__kwdefaults__]

    def _container(self, label: str, container: Any) -> list[Any]:
        def read() -> list[Any]:
            return (
                [*container, *container.values()] if isinstance(container, dict) else [*container]
            )

        def restore(before: list[Any]) -> None:
            half = len(before) // 2
            container.clear()
            if isinstance(container, dict):
                dict.update(container, zip(before[:half], before[half:]))
            else:
                container.extend(before)

        if not isinstance(container, tuple):
            self._watch(label, read, restore)
        return read()[-_BREADTH:]

    def _instance(self, label: str, value: Any) -> list[Any]:
        if isinstance(value, types.ModuleType):
            self._spaces.append((vars(value), set()))
            return []
        cls = value if isinstance(value, type) else type(value)
        own = [base for base in cls.__mro__ if not _trusted(base.__module__)]
        self._spaces += [(vars(base), set()) for base in own]
        if isinstance(value, type):
            return []
        if own or not cls.__module__.startswith("probkit.engine"):
            slots = [n for base in cls.__mro__ for n in vars(base).get("__slots__", ())]
            ours = any(base.__module__.startswith("probkit") for base in cls.__mro__)
            if ours:  # probkit calls these by names that the user's code need not mention
                self._names.update(name for base in own for name in vars(base))
            if isinstance(getattr(value, "__dict__", None), dict):
                self._spaces.append((vars(value), set()))
            if own or ours:
                names = [name for name in slots if not name.startswith("__")]
                self._watch(label, lambda: [getattr(value, name, None) for name in names])
                return [getattr(value, name, None) for name in names]
        return []


def _legacy_state(generator: np.random.RandomState) -> tuple[Any, ...]:
    _, key, *rest = generator.get_state()
    return np.asarray(key).tobytes(), *rest
