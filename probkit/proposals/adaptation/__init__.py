"""Tuning of the adaptive proposal: a ``learner`` fits a ``frame`` and ``clusters``."""
