"""Estimating a law on k symbols: without coins, with public coins, and in two rounds."""

from asyncsim.protocols.discrete.blocks import Blocks
from asyncsim.protocols.discrete.hashing import Hashing
from asyncsim.protocols.discrete.localise_refine import LocaliseRefine

__all__ = ["Blocks", "Hashing", "LocaliseRefine"]
