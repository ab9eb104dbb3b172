"""The keywords of a run, checked."""

import difflib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from probkit.core.arguments import as_count, as_floats
from probkit.core.errors import ArgumentError, ArgumentTypeError
from probkit.core.options import Options
from probkit.run.convergence import Converged


def _points(points: Any) -> tuple[Any, ...]:
    if isinstance(points, Mapping):
        columns = {name: np.asarray(values) for name, values in points.items()}
        if len({column.shape[:1] for column in columns.values()} - {()}) != 1 or not all(
            column.ndim for column in columns.values()
        ):
            raise ArgumentError("PerChain needs, for each variable, one value for each chain.")
        points = [dict(zip(columns, row)) for row in zip(*columns.values())]
    if not isinstance(points, list | tuple):
        points = np.asarray(points)
        points = list(points) if points.ndim else []
    if not points:
        raise ArgumentError("PerChain needs a sequence of points, one for each chain.")
    return tuple(points)


@attrs.frozen(eq=False)
class PerChain:
    """A starting point for each chain, which also sets their number.

    ``points`` is a sequence of points, or a dict with a sequence of values for each variable.
    """

    points: tuple[Any, ...] = attrs.field(converter=_points)


def _count(value: Any, field: Any) -> Any:
    if value is None and field.default is None:
        return None
    return as_count(value, field.name, least=0 if field.name == "warmup" else 1)


def _switch(value: Any, field: Any) -> bool | None:
    if value is not None and not isinstance(value, bool | np.bool_):
        raise ArgumentTypeError(f"{field.name} must be True, False or None, not {value!r}.")
    return None if value is None else bool(value)


def _field(convert: Callable[[Any, Any], Any], default: Any = None) -> Any:
    return attrs.field(default=default, converter=attrs.Converter(convert, takes_field=True))


def _seed(seed: Any) -> np.random.SeedSequence:
    if isinstance(seed, np.random.Generator):
        seed = int.from_bytes(seed.bytes(16))
    if isinstance(seed, np.random.SeedSequence):
        return seed
    return np.random.SeedSequence(None if seed is None else as_count(seed, "seed", least=0))


def _names(keep: Any) -> tuple[str, ...] | None:
    if keep is None:
        return None
    names = tuple(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else (keep,)
    if not all(isinstance(name, str) for name in names):
        raise ArgumentTypeError(f"keep must be the names of variables, not {keep!r}.")
    if names == ():
        raise ArgumentError("keep must name at least one variable.")
    return names


def _seconds(timeout: Any) -> float | None:
    if timeout is not None and not (as_floats(timeout, "timeout").shape == () and timeout >= 0):
        raise ArgumentError(f"timeout must be a number of seconds, not {timeout!r}.")
    return None if timeout is None or timeout == np.inf else float(timeout)


def _folder(path: Any) -> Path | None:
    if path is None:
        return None
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"checkpoint must be the path of a folder, not {path!r}.")
    if not path or "://" in str(path):
        raise ArgumentError(f"checkpoint must be a folder on a mounted disk, not {path!r}.")
    return Path(path).expanduser().absolute()


@attrs.frozen(eq=False, kw_only=True)
class Settings:
    """:class:`Options` with defaults filled in."""

    draws: int = _field(_count, 1000)
    chains: int | None = _field(_count)
    warmup: int | None = _field(_count)
    thin: int = _field(_count, 1)
    init: Any = None
    args: Any = ()
    seed: np.random.SeedSequence = attrs.field(default=None, converter=_seed)
    keep: tuple[str, ...] | None = attrs.field(default=None, converter=_names)
    threads: int | None = _field(_count)
    executor: Any = None
    compile: bool | None = _field(_switch)
    progress: bool | None = _field(_switch)
    callback: Callable[[Any], Any] | None = None
    until: Converged | None = None
    timeout: float | None = attrs.field(default=None, converter=_seconds)
    checkpoint: Path | None = attrs.field(default=None, converter=_folder)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        known = Options.__annotations__
        for name in options.keys() - known.keys():
            near = difflib.get_close_matches(name, known, n=1)
            hint = (
                f"Did you mean {near[0]!r}?"
                if near
                else f"They are: {', '.join(known)}. A sampler's own settings go to its class, as "
                "in NUTS(target_accept=0.9)."
            )
            raise ArgumentTypeError(f"{name!r} is not one of sample's keywords. {hint}")
        return cls(**options)

    def __attrs_post_init__(self) -> None:
        if not (self.callback is None or callable(self.callback)):
            raise ArgumentTypeError(f"callback must be a function, not {self.callback!r}.")
        if not (self.until is None or isinstance(self.until, Converged)):
            raise ArgumentTypeError(f"until must be a Converged, not {self.until!r}.")
        if not (self.executor is None or hasattr(self.executor, "map")):
            raise ArgumentTypeError(
                "executor must be a concurrent.futures.Executor, or a pool with a map method, not "
                f"{self.executor!r}."
            )
        if isinstance(self.init, PerChain):
            count = len(self.init.points)
            if self.chains not in (None, count):
                raise ArgumentError(f"init has {count} points, but chains is {self.chains}.")
            object.__setattr__(self, "chains", count)

    @property
    def open_ended(self) -> bool:
        """Whether something may stop the run early, so that ``draws`` is only a cap."""
        return not (self.timeout is None and self.until is None and self.callback is None)

    @property
    def first_point(self) -> Any:
        """The start of the first chain, as the user gave it."""
        return self.init.points[0] if isinstance(self.init, PerChain) else self.init

    @property
    def seed_text(self) -> str:
        """The seed in writing. Unless it was spawned, ``int`` of this repeats the run."""
        return "/".join(map(str, (self.seed.entropy, *self.seed.spawn_key)))

    def entropy(self, purpose: str, *numbers: int) -> np.random.SeedSequence:
        """Return the seed of one part of the run, independent of all other parts."""
        key = (*self.seed.spawn_key, int.from_bytes(purpose.encode()), *numbers)
        return np.random.SeedSequence(self.seed.entropy, spawn_key=key)

    def rng(self, purpose: str, *numbers: int) -> np.random.Generator:
        return np.random.default_rng(self.entropy(purpose, *numbers))
