"""The mean of a normal law from one bit a player, with no, one or constant feedback."""

from asyncsim.protocols.gaussian_mean.gray import GrayMean
from asyncsim.protocols.gaussian_mean.grid import GridMean
from asyncsim.protocols.gaussian_mean.sequential import SequentialMean
from asyncsim.protocols.gaussian_mean.two_rounds import TwoRoundMean

__all__ = ["GrayMean", "GridMean", "SequentialMean", "TwoRoundMean"]
