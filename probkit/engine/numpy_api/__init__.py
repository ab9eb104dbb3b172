"""NumPy's and SciPy's functions in terms of the primitives. Importing this registers them."""

from probkit.engine.numpy_api import indexing, linalg, reductions, shapes, special, ufuncs

__all__ = ["indexing", "linalg", "reductions", "shapes", "special", "ufuncs"]
