"""Samplers, proposals and distributions by name, built in or from installed packages."""

import difflib
import inspect
import logging
import threading
from collections.abc import Callable, ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from probkit.core.distribution import Distribution
from probkit.core.errors import ArgumentError, ArgumentTypeError, ProbkitError
from probkit.core.proposal import Proposal
from probkit.core.sampler import Sampler

__all__ = ["distributions", "proposals", "register", "samplers"]

Base = TypeVar("Base")
Class = TypeVar("Class", bound=type)


class UnknownNameError(ArgumentError, KeyError):
    """No class is registered under a name."""

    __str__ = ArgumentError.__str__  # KeyError would print the message's repr


class PluginError(ProbkitError, ImportError):
    """An installed package's entry point failed to load."""


def _path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


class Registry(Mapping[str, type[Base]], Generic[Base]):
    """A read-only mapping from names to the subclasses of one base class."""

    def __init__(self, base: Any, kind: str) -> None:
        self._base = base
        self._kind = kind
        self._classes: dict[str, type[Base]] = {}
        self._lock = threading.Lock()

    @cached_property
    def _advertised(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in entry_points(group=f"probkit.{self._kind}s")}

    def __getitem__(self, name: str) -> type[Base]:
        if name not in self._classes:
            if name not in self._advertised:
                text = str(name).lower()
                near = difflib.get_close_matches(text, list(self))
                near = near or [known for known in self if text and text in known]
                hint = f"Did you mean {' or '.join(map(repr, near))}? " if near else ""
                raise UnknownNameError(
                    f"No {self._kind} is called {name!r}. {hint}Known names: {', '.join(self)}."
                )
            self._load(self._advertised[name])
        return self._classes[name]

    def __contains__(self, name: object) -> bool:
        return name in self._classes or name in self._advertised

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._classes, *self._advertised}))

    def __len__(self) -> int:
        return len({*self._classes, *self._advertised})

    def items(self) -> ItemsView[str, type[Base]]:
        """Return the names and classes, but for any plugin that fails to load, which is logged."""
        loaded = {}
        for name in self:
            try:
                loaded[name] = self[name]
            except PluginError as error:
                logging.getLogger("probkit").warning("%s", error)
        return loaded.items()

    def values(self) -> ValuesView[type[Base]]:
        """Return the classes, but for any plugin that fails to load."""
        return dict(self.items()).values()

    def create(self, name: str) -> Base:
        """Return an instance of a named class, with its default settings."""
        cls = self[name]
        needed = [
            p.name
            for p in inspect.signature(cls).parameters.values()
            if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        if needed:
            call = f"{cls.__name__}({', '.join(needed)})"
            raise ArgumentTypeError(f"The {self._kind} {name!r} needs arguments: pass {call}.")
        return cls()

    def __repr__(self) -> str:
        return f"<{self._kind}s: {', '.join(self)}>"

    def _load(self, entry: EntryPoint) -> None:
        try:
            self._add(entry.name, entry.load())
        except Exception as error:
            raise PluginError(
                f"The {self._kind} plugin {entry.name!r} ({entry.value}) failed to load: {error!r}"
            ) from error

    def _add(self, name: str, cls: Any) -> None:
        if not (isinstance(cls, type) and issubclass(cls, self._base)):
            raise ArgumentTypeError(f"{cls!r} is not a subclass of {self._base.__name__}.")
        with self._lock:
            holder = self._classes.get(name, cls)
            if _path(holder) != _path(cls):  # an equal path is a notebook cell that ran again
                raise ArgumentError(
                    f"The {self._kind} name {name!r} is taken by {_path(holder)}. Choose another."
                )
            self._classes[name] = cls


samplers: Registry[Sampler] = Registry(Sampler, "sampler")
proposals: Registry[Proposal] = Registry(Proposal, "proposal")
distributions: Registry[Distribution] = Registry(Distribution, "distribution")


def register(name: str) -> Callable[[Class], Class]:
    """Return a decorator that registers a sampler, proposal or distribution class as ``name``.

    Put it above ``@attrs.frozen``, which replaces the class that it decorates.
    """
    if not isinstance(name, str) or not name:
        raise ArgumentTypeError(f'register takes a name, as in @register("mine"), not {name!r}.')

    def decorate(cls: Class) -> Class:
        for registry in (samplers, proposals, distributions):
            if isinstance(cls, type) and issubclass(cls, registry._base):
                registry._add(name, cls)
                return cls
        raise ArgumentTypeError(
            f"Only a subclass of Sampler, Proposal or Distribution can be registered, not {cls!r}."
        )

    return decorate


def name_of(sampler: Sampler) -> str:
    """Return the name under which a sampler's class is registered, or else the class's own."""
    names = (name for name, cls in list(samplers._classes.items()) if cls is type(sampler))
    return next(names, type(sampler).__name__)
