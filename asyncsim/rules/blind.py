"""The referee of a model that has several waves but no board for players to read.

There a note, a width or a choice of speakers must not pass on earlier answers. Copies of the
referee are given made-up answers instead of the real ones. What they ask for holds nothing of
those, so a wave is allowed only if they ask for it too.
"""

import contextlib
import copy
from typing import Any

import numpy as np

from asyncsim._base.bits import unsigned
from asyncsim._base.coins import RunCoins
from asyncsim.errors import ModelViolation
from asyncsim.model import Protocol, Scheduler
from asyncsim.model.protocol import style_of
from asyncsim.model.traffic import Traffic
from asyncsim.rules.open_wave import OpenWave
from asyncsim.rules.referee import Referee
from asyncsim.rules.turns import Turns
from asyncsim.transcript.blocks import split_at_blocks
from asyncsim.transcript.difference import same_ids
from asyncsim.transcript.note_codec import same_note
from asyncsim.transcript.recorder import Recorder


class _Copy(Referee):
    """Hears messages whose bits are all `answer`, or random if that is None."""

    joins_asks = False
    answer: int | None = None
    opened: Any = None

    async def step(self) -> None:
        """Answer the wave that is open, and go on to the next."""
        if (opened := self.opened or await self.next_wave()) is not None:
            (number, speakers, bits), first = opened.wave, opened.first_message
            random = np.random.default_rng(number)
            for span in split_at_blocks(first, first + len(speakers)):
                sent = random.integers(2**bits, size=len(span), dtype=unsigned(bits))
                if self.answer is not None:
                    sent[:] = self.answer * (2**bits - 1)
                self.receive(Traffic(sent))
            self.opened = await self.next_wave()

    def stored(self) -> dict[str, Any]:
        """The numbers that the referee keeps on the protocol and that the players' code names."""
        names = getattr(self.protocol, style_of(self.protocol)).__code__.co_names
        numbers = (int, float, np.ndarray, np.generic)
        return {
            k: v for k, v in vars(self.protocol).items() if k in names and isinstance(v, numbers)
        }


class BlindReferee(Referee):
    """Refuses a wave that depends on earlier answers."""

    joins_asks = False  # Each ask must be compared with the copies'.

    def __init__(
        self, protocol: Protocol, scheduler: Scheduler, coins: RunCoins, recorder: Recorder
    ) -> None:
        super().__init__(protocol, scheduler, coins, recorder)
        self._copies: list[_Copy] = []
        self._stack = contextlib.ExitStack()
        for answer in (0, 1, None):
            one = _Copy(
                copy.deepcopy(protocol), scheduler, coins, Recorder(recorder.setting, False)
            )
            self._stack.enter_context(one)
            one.answer = answer
            self._copies.append(one)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._stack:
            super().__exit__(kind, error, traceback)

    async def next_wave(self) -> OpenWave | Turns | None:
        opened = await super().next_wave()
        if opened is None:
            return None
        number, speakers, _ = opened.wave
        if isinstance(opened, Turns) or (number and not await self._is_blind(opened)):
            detail = (
                f"under {self.scheduler!r} players cannot read the board, so a wave's note, width "
                "and speakers cannot depend on earlier answers, as those of a fold always do"
            )
            raise ModelViolation("board", detail, number, int(speakers[0]))
        return opened

    async def _is_blind(self, opened: OpenWave) -> bool:
        for one in list(self._copies):
            try:
                await one.step()
            except Exception:  # Made-up answers may be ones that this referee cannot handle.
                self._copies.remove(one)
        return all(
            one.opened is not None
            and one.opened.wave.bits == opened.wave.bits
            and one.opened.randomiser == opened.randomiser
            and same_ids(one.opened.wave.speakers, opened.wave.speakers)
            and same_note(one.opened.note, opened.note)
            and same_note(one.stored(), self._copies[0].stored())
            for one in self._copies
        )
