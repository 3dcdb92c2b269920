"""What the referee never holds: the source of samples, and the channel's own coins."""

import numpy as np

from asyncsim._base.arrays import Array, Ids, Ints, spread
from asyncsim._base.coins import RunCoins
from asyncsim.domain import Box, Interval
from asyncsim.errors import InputError
from asyncsim.model import Randomiser
from asyncsim.model.faults import Faults
from asyncsim.sources.base import Source


class SeededDraws:
    """Player i's sample, message i's fate and all the coins: pure functions of the seed."""

    def __init__(self, source: Source, faults: Faults, seed: int, samples: int = 1) -> None:
        self._source, self._each = source, samples
        self._faults, self.adversary = faults, faults.adversary
        self.corrupt = bool(faults.corrupt)
        self._checked = isinstance(source.domain, Interval | Box) and not source.keeps_to_domain
        self.coins = RunCoins.from_seed(seed)

    def samples(self, ids: Ids) -> Array:
        """A fresh array of these players' samples."""
        source, each = self._source, self._each
        drawn = source.sample(self.coins.samples, spread(ids, each))
        shape = (len(ids) * each, *source.domain.shape)
        if not isinstance(drawn, np.ndarray) or drawn.shape != shape:
            got = f"the shape {drawn.shape}" if hasattr(drawn, "shape") else type(drawn).__name__
            raise InputError(
                f"the source {source.name} must return an array of the shape {shape} for "
                f"{source.domain}, not {got}. A source of vectors has the domain Space(d) or "
                "Box([(low, high), ...])"
            )
        if self._checked and not 0 <= drawn.min(initial=0) <= drawn.max(initial=0) <= 1:
            raise InputError(
                f"the source {source.name} must return samples in [0, 1], not "
                f"{drawn[~((drawn >= 0) & (drawn <= 1))][0]:g}: `domain.to_unit` maps the data's "
                "units there"
            )
        return drawn if each == 1 else drawn.reshape(len(ids), each, *shape[1:])

    def randomised(self, randomiser: Randomiser, messages: range, said: Array) -> Array:
        """The randomiser's messages. Its coins go by the message, so no two turns share one."""
        return randomiser.draw(said, lambda stream: self.coins.noise.words(str(stream), messages))

    def liars(self, ids: Ids) -> Ints:
        """The rows of `ids` that hold corrupt players."""
        return self._faults.liars(self.coins.liars, ids)

    def faults(self, messages: range, width: int) -> tuple[Array | None, Array | None]:
        """The fates and flips of these messages, as `Traffic` holds them."""
        fates = self._faults.fates(self.coins.faults, messages)
        return fates, self._faults.flips(self.coins.faults, messages, width, fates)
