"""Every bit sent, ordered by (wave, player), never by arrival."""

from asyncsim.transcript.header import Header
from asyncsim.transcript.transcript import Transcript

__all__ = ["Header", "Transcript"]
