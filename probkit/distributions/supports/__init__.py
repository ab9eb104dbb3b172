"""The constrained sets that variables live on, each with its map from unconstrained vectors."""

from probkit.distributions.supports.boxes import Box, Integer, Interval, Positive
from probkit.distributions.supports.matrices import CorrelationMatrix, CovarianceMatrix
from probkit.distributions.supports.vectors import Ordered, Simplex

__all__ = [
    "Box",
    "CorrelationMatrix",
    "CovarianceMatrix",
    "Integer",
    "Interval",
    "Ordered",
    "Positive",
    "Simplex",
]
