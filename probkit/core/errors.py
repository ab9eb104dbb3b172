"""Everything that probkit raises or warns of."""

from probkit.engine.errors import ArgumentError, ArgumentTypeError, CompileError, ProbkitError

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "CompileError",
    "ParameterError",
    "ProbkitError",
    "SamplingError",
    "SamplingWarning",
]


class ParameterError(ArgumentError):
    """A distribution was given a parameter outside its range."""


class SamplingError(ProbkitError, RuntimeError):
    """A run met something that would make its draws wrong."""


class SamplingWarning(UserWarning):
    """A run finished, but its draws should not be trusted as they are."""
