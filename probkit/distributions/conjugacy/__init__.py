"""Conjugacy: ``rules`` is the table, and ``derive`` and ``gaussian`` apply it to a model."""

from probkit.distributions.conjugacy.rules import TABLE, Prior, Residual, Rule, register

__all__ = ["TABLE", "Prior", "Residual", "Rule", "register"]
