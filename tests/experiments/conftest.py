import pytest

OWN = """
import asyncsim as sim
from dataclasses import dataclass

CUT = 0.5

@dataclass
class Share(sim.Protocol):
    '''The share of samples below a cut: a binomial mean, whose error is known exactly.'''

    shift: float = 0.0

    def speak(self, players):
        return players.x < CUT

    async def referee(self, board):
        return (await board.ask(board.everyone)).values.mean() + self.shift

def squared(result, source):
    return (result - source.cdf(0.5)) ** 2

def distance(result, source):
    return abs(result - source.cdf(0.5))
"""


@pytest.fixture
def own_file(workplace):
    """own.py in the current folder: a user's protocol `Share`, and two losses for it."""
    (workplace / "own.py").write_text(OWN)
    return workplace / "own.py"


@pytest.fixture
def own(own_file):
    """That file as a module."""
    from asyncsim.cli.loading import user_module

    return user_module(own_file)
