"""Proposals for Metropolis-Hastings."""

from probkit.proposals.conditional import ConditionalProposal
from probkit.proposals.independent import IndependentProposal
from probkit.proposals.mixture import MixtureProposal
from probkit.proposals.random_walk import RandomWalk

__all__ = ["ConditionalProposal", "IndependentProposal", "MixtureProposal", "RandomWalk"]
