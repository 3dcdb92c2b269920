"""Every bit sent, ordered by (wave, player), never by arrival."""

from asyncsim.transcript.difference import Difference
from asyncsim.transcript.header import Header
from asyncsim.transcript.messages import Messages
from asyncsim.transcript.transcript import Transcript

__all__ = ["Difference", "Header", "Messages", "Transcript"]
