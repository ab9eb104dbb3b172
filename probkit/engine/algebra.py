"""Rewrites that make a log-density cheaper."""

from collections.abc import Sequence

from probkit.engine.graph import Node


def condense(inputs: Sequence[Node], outputs: list[Node]) -> list[Node]:
    """Return equal outputs that cost less to evaluate."""
    return outputs
