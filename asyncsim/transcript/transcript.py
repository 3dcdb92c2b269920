"""The transcript of a finished run."""

from collections.abc import Sequence

from asyncsim.errors import InputError
from asyncsim.traffic import FaultCounts, Traffic
from asyncsim.transcript.blocks import Block, BlockReader
from asyncsim.transcript.header import Header
from asyncsim.transcript.layout import Layout, Notes


class Transcript:
    """Every message of a run, ordered by (wave, player)."""

    def __init__(
        self,
        header: Header,
        layout: Layout,
        notes: Notes | None,
        blocks: Sequence[Block] | None,
        digest: str,
        faults: FaultCounts,
    ) -> None:
        self.header = header
        self.layout = layout
        self.notes = notes
        self.faults = faults
        self._reader = None if blocks is None else BlockReader(blocks, layout)
        self._digest = digest

    def __len__(self) -> int:
        """The number of messages."""
        return self.layout.messages

    def digest(self) -> str:
        """SHA-256, in hex, of n, ℓ, who spoke when, every bit sent and every fault."""
        return self._digest

    def read(self, start: int, stop: int) -> Traffic:
        """Messages `start` to `stop` as arrays, which may be shared: do not write to them."""
        if self._reader is None:
            raise InputError('this run kept only its digest: run it again with keep="bits"')
        return self._reader.read(start, stop)
