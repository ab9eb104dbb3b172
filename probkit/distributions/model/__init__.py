"""Bayesian models: ``model`` is the public face, ``discovery`` finds the ``graph`` behind it."""

from probkit.distributions.model.factor import Factor
from probkit.distributions.model.graph import Graph, Node, Values
from probkit.distributions.model.model import Model

__all__ = ["Factor", "Graph", "Model", "Node", "Values"]
