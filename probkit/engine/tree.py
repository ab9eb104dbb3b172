"""Nests of tuples, lists, dicts and attrs instances, with numbers and arrays at the leaves."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator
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


def _branches(tree: Any) -> Iterable[Any] | None:
    if isinstance(tree, tuple | list):
        return tree
    if isinstance(tree, dict):
        return [tree[key] for key in sorted(tree, key=str)]
    fields = getattr(type(tree), "__attrs_attrs__", None)
    return None if fields is None else [getattr(tree, field.name, None) for field in fields]


def leaves(tree: Any, kinds: Leaves = NUMBERS) -> list[Any]:
    """Return the leaves in a fixed order."""
    if isinstance(tree, kinds):
        return [tree]
    return [leaf for branch in _branches(tree) or () for leaf in leaves(branch, kinds)]


def rebuild(tree: Any, new: Iterable[Any], kinds: Leaves = NUMBERS) -> Any:
    """Return a copy of ``tree`` with other leaves. Validators and converters do not run."""
    return _rebuild(tree, iter(new), kinds)


def _rebuild(tree: Any, new: Iterator[Any], kinds: Leaves) -> Any:
    if isinstance(tree, kinds):
        return next(new)
    old = _branches(tree)
    if old is None:
        return tree
    parts = [_rebuild(branch, new, kinds) for branch in old]
    if isinstance(tree, tuple | list):
        return getattr(type(tree), "_make", type(tree))(parts)
    if isinstance(tree, dict):
        return {**tree, **dict(zip(sorted(tree, key=str), parts))}
    if all(part is branch for part, branch in zip(parts, old)):
        return tree
    result = copy.copy(tree)
    for field, part in zip(type(tree).__attrs_attrs__, parts):
        object.__setattr__(result, field.name, part)
    return result


def skeleton(tree: Any, kinds: Leaves = NUMBERS) -> Hashable:
    """Return a value that is equal for two trees if only their leaves differ.

    Other objects count by identity, so it holds only while the tree is alive.
    """
    if isinstance(tree, kinds):
        return ...
    branches = _branches(tree)
    if isinstance(tree, Offstage):
        return Offstage
    if branches is None:
        return tree if tree is None or isinstance(tree, str | int) else ("object", id(tree))
    label: Any = tuple(sorted(tree, key=str)) if isinstance(tree, dict) else type(tree)
    return label, *(skeleton(branch, kinds) for branch in branches)


def map_leaves(fn: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply ``fn`` to the matching leaves of trees that have one structure."""
    return rebuild(tree, map(fn, leaves(tree), *map(leaves, others)))


def is_traced(*values: Any) -> bool:
    """Say whether any of the values is, or holds, a traced array."""
    return any(leaves(value, (Symbolic,)) for value in values if type(value) is not np.ndarray)
