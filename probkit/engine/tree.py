"""Nests of tuples, lists, dicts and attrs instances, with numbers and arrays at the leaves."""

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np


class Symbolic:
    """The base of arrays whose values are not known yet."""

    __slots__ = ()


class Offstage:
    """The base of objects that traced code never reads, so that replacing one changes no graph."""

    __slots__ = ()


#: What counts as a leaf, unless the caller says otherwise. All else is part of the structure.
NUMBERS = (Symbolic, np.ndarray, np.number, np.bool_, float, int)
#: The leaves of a kernel that tuning may change without changing its graph.
TUNABLE = (Symbolic, np.ndarray, np.floating, float)
Leaves = tuple[type, ...]

_SEQUENCES = (tuple, list)
#: Common types that have no branches.
_TWIGS = frozenset({type(None), bool, int, float, str, np.ndarray, np.float64})


@functools.lru_cache(1024)
def _fields(cls: type) -> tuple[str, ...] | None:
    fields = getattr(cls, "__attrs_attrs__", None)
    return None if fields is None else tuple(field.name for field in fields)


def _added(tree: Any, names: tuple[str, ...]) -> list[str]:
    """Return the attributes that a plain subclass, or a dataclass, adds to an attrs class."""
    cls = type(tree)
    own = () if "__attrs_attrs__" in vars(cls) else getattr(tree, "__dict__", ())
    return sorted(name for name in own if name not in names and not _cached(cls, name))


def _cached(cls: type, name: str) -> bool:
    return isinstance(getattr(cls, name, None), functools.cached_property)


def _names(tree: Any) -> tuple[str, ...] | None:
    names = _fields(type(tree))  # type: ignore[arg-type]
    if names is None or not type(tree).__dictoffset__:
        return names
    return *names, *_added(tree, names)


def _branches(tree: Any) -> Sequence[Any] | None:
    if isinstance(tree, _SEQUENCES):
        return tree
    if isinstance(tree, dict):
        return [tree[key] for key in sorted(tree, key=str)]
    names = _names(tree)
    return None if names is None else [getattr(tree, name, None) for name in names]


def leaves(tree: Any, kinds: Leaves = NUMBERS) -> list[Any]:
    """Return the leaves in a fixed order."""
    return _collect((tree,), kinds, [])


def _collect(trees: Iterable[Any], kinds: Leaves, found: list[Any]) -> list[Any]:
    for tree in trees:
        if isinstance(tree, kinds):
            found.append(tree)
        elif type(tree) not in _TWIGS and (branches := _branches(tree)) is not None:
            _collect(branches, kinds, found)
    return found


def rebuild(tree: Any, new: Iterable[Any], kinds: Leaves = NUMBERS) -> Any:
    """Return a copy of ``tree`` with other leaves. Validators and converters do not run."""
    return next(iter(new)) if isinstance(tree, kinds) else _rebuild(tree, iter(new), kinds)


def _rebuild(tree: Any, new: Iterator[Any], kinds: Leaves) -> Any:
    if type(tree) in _TWIGS or (old := _branches(tree)) is None:
        return tree
    parts = [next(new) if isinstance(x, kinds) else _rebuild(x, new, kinds) for x in old]
    if isinstance(tree, _SEQUENCES):
        return getattr(type(tree), "_make", type(tree))(parts)
    if isinstance(tree, dict):
        return {**tree, **dict(zip(sorted(tree, key=str), parts))}
    if all(map(operator.is_, parts, old)):
        return tree
    cls: Any = type(tree)
    result = cls.__new__(cls)
    for name, value in getattr(tree, "__dict__", {}).items():
        if not _cached(cls, name):
            vars(result)[name] = value
    for name, part in zip(_names(tree) or (), parts):
        object.__setattr__(result, name, part)
    return result


def skeleton(tree: Any, kinds: Leaves = NUMBERS) -> Hashable:
    """Return a value that is equal for two trees if only their leaves differ.

    Other objects count by identity, so it holds only while the tree is alive.
    """
    if isinstance(tree, kinds):
        return ...
    if tree is None or isinstance(tree, str | int):
        return tree
    if isinstance(tree, Offstage):
        return Offstage
    if (branches := _branches(tree)) is None:
        return "object", id(tree)
    label: Any = tuple(sorted(tree, key=str)) if isinstance(tree, dict) else type(tree)
    return label, *[... if isinstance(x, kinds) else skeleton(x, kinds) for x in branches]


def others(tree: Any) -> list[Any]:
    """Return what a tree holds besides its leaves."""
    if isinstance(tree, NUMBERS):
        return []
    branches = _branches(tree)
    return [tree] if branches is None else [x for branch in branches for x in others(branch)]


def map_leaves(fn: Callable[..., Any], tree: Any, *rest: Any) -> Any:
    """Apply ``fn`` to the matching leaves of trees that have one structure."""
    return rebuild(tree, map(fn, leaves(tree), *map(leaves, rest)))


def is_traced(*values: Any) -> bool:
    """Say whether any of the values is, or holds, a traced array."""
    return bool(_collect(values, (Symbolic,), []))
