"""Proposals for Metropolis-Hastings."""

from probkit.proposals.adaptive import AdaptiveProposal
from probkit.proposals.conditional import ConditionalProposal
from probkit.proposals.independent import IndependentProposal
from probkit.proposals.mixture import MixtureProposal
from probkit.proposals.random_walk import RandomWalk

__all__ = [
    "AdaptiveProposal",
    "ConditionalProposal",
    "IndependentProposal",
    "MixtureProposal",
    "RandomWalk",
]
