"""Simulate-and-infer: any method for i.i.d. samples, run on ℓ bits a player."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from asyncsim._base.arrays import Ints
from asyncsim.errors import InputError
from asyncsim.estimates import project_to_simplex
from asyncsim.model import Board, Setting
from asyncsim.problems import DiscreteLaw
from asyncsim.protocols.distrsim import DirectCounts, DistrSim
from asyncsim.protocols.flipped_counts import through
from asyncsim.protocols.shared.base import SendsSymbols, UndoesFlips

MAX_SAMPLES = 10**8
"""How many simulated samples may be expected in the array that `infer` gets."""


@dataclass(frozen=True)
class SimulateAndInfer(SendsSymbols, UndoesFlips):
    """Simulate i.i.d. samples of a law on an alphabet by DistrSim, and return `infer(samples)`.

    `samples` is an int64 array of random length, perhaps empty. With no `infer` the result is the
    samples' empirical law, or the uniform law if there are none.
    """

    name = "simulate-and-infer"
    referee_only = frozenset({"infer"})

    infer: Callable[[Ints], Any] | None = None

    def __post_init__(self) -> None:
        if self.infer is not None and not callable(self.infer):
            raise InputError(f"infer must be a function of an array of samples, not {self.infer!r}")

    @property
    def problem(self) -> DiscreteLaw | None:
        return DiscreteLaw() if self.infer is None else None

    def prepare(self, setting: Setting) -> Self:
        expected = _simulator(setting).expected_samples
        if self.infer is not None and expected > MAX_SAMPLES:
            raise InputError(
                f"infer would get about {expected:.3g} samples, and the limit is {MAX_SAMPLES:,}: "
                "use fewer players, or leave infer out and work from the empirical law"
            )
        return self

    def refusal(self, setting: Setting) -> str | None:
        if setting.flip and self.infer is not None:
            return (
                "flipped bits rule out exact samples, which `infer` relies on: leave it out, and "
                "work from the estimated law"
            )
        return super().refusal(setting)

    async def referee(self, board: Board) -> Any:
        carrier = self.carrier(board.setting)
        counts = await carrier.gather(board)
        reading = carrier.read(counts)
        carrier.appraise(board, reading.samples)
        if self.infer is None:
            return project_to_simplex(reading.law) if board.setting.flip else reading.law
        if board.setting.flip:  # Only in a stored run.
            board.warn("bits were flipped, so the simulated samples do not follow the players' law")
        return self.infer(_simulator(board.setting).samples(counts, board.private))

    def carrier(self, setting: Setting) -> DirectCounts:
        simulator = _simulator(setting)
        return through(simulator, setting.channel) if self.infer is None else simulator


def _simulator(setting: Setting) -> DistrSim:
    return DistrSim(setting.symbols, setting.bits, range(setting.players))
