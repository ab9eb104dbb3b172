"""The root of probkit's exceptions, and those that the engine raises."""


class ProbkitError(Exception):
    """The base of every error that probkit raises."""


class ArgumentError(ProbkitError, ValueError):
    """An argument has a value that cannot work."""


class ArgumentTypeError(ProbkitError, TypeError):
    """An argument is the wrong kind of thing."""


class CompileError(ProbkitError):
    """Code cannot be compiled. It reaches the caller only under ``compile=True``."""
