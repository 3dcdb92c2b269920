"""Questions for players who hold several samples.

A sieve's stripes have more colours than a message can name. The player looks through its samples
for the first whose colour has a name, and sends 0 if there is none. If about one sample passes, a
short message says nearly as much as a long one about a single sample. Bits that are left over go to
further parts of the message, each about samples of its own.

A one-bit sieve always says yes where the law is dense, so some players vote instead: they say
whether at least half of their samples lie in the odd stripes. Narrow stripes cut any density into
near halves, and there a vote among m samples is worth 2m/π answers about one.
"""

import math
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from asyncsim._base.arrays import Floats, Ints
from asyncsim.domain import Interval
from asyncsim.model import Players, RandomisedResponse, Replies, Setting
from asyncsim.protocols.density.likelihood import first_round
from asyncsim.protocols.density.likelihood.questions import Stripes, worded

_LEAST = 1e-9
_MOST_PASSING = 2
"""Where the law is flat, at most about this many of the samples looked at pass a sieve."""


class Layout(NamedTuple):
    """A message has `parts` of `bits` bits. Each looks at `looks` samples, on stripes whose colours
    repeat every `period`, and is worth `worth` of a clear message that could name any of them."""

    parts: int
    bits: int
    looks: int
    period: int
    worth: float


@lru_cache(maxsize=64)
def layout(setting: Setting, loss: str) -> Layout:
    """The layout that says most about each of the n^(1/4) or so features that a law shows.

    Only the widest third of them matter to its distribution function.
    """
    epsilon, most, options = setting.epsilon, setting.bits, []
    if epsilon is not None:
        most = first_round.response(epsilon, most, loss).bits
    for bits in range(1, min(most, first_round.RULER_BITS) + 1):
        # One randomiser covers a whole message, so a private one has a single part.
        parts = min(most // bits, setting.samples) if epsilon is None else 1
        kept = 1.0 if epsilon is None else RandomisedResponse(1 << bits, epsilon).kept
        options.append(Layout(parts, bits, 1, 1 << bits, kept * kept))
        for period in (2 << more for more in range(bits, first_round.MOST_STRIPE_BITS)):
            looks = min(setting.samples // parts, _MOST_PASSING * period // 2**bits)
            options.append(Layout(parts, bits, looks, period, _worth(bits, looks, period, kept)))
    features = math.isqrt(math.isqrt(setting.players)) / (1 if loss == "l2" else 3)
    best = max(options, key=lambda one: one.parts * one.worth / (1 + features / (one.period - 1)))
    # Votes see the narrow features, which leaves sieves free to be wide.
    if loss != "l2" and best.bits == 1 and best.period > 8:
        return best._replace(period=best.period // 2)
    return best


def _worth(bits: int, looks: int, period: int, kept: float) -> float:
    """A sieve's Fisher information about a flat density, over that of one sample's colour."""
    named, stray = 2**bits - 1, (1 - kept) / 2**bits
    share = named / period
    none = math.prod([1 - share] * looks)  # Unlike a power, this rounds alike on every machine.
    each, found = kept * (1 - none) / named + stray, kept * (1 - none) / share
    slope = kept * looks * none / (1 - share)
    which = (named - 1) * found * found / period / each
    whether = slope * slope * share * (1 - share) * (1 / (kept * none + stray) + 1 / named / each)
    return float(which + whether) / (period - 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sieves(Stripes):
    """Every part of a message answers the player's question, from the next `looks` samples.

    A question whose period is its number of colours is about the first of those alone.
    """

    layout: Layout

    def answer(self, players: Players) -> Ints:
        parts, bits, looks, period, _ = self.layout
        x = players.x[:, : parts * looks].reshape(-1, parts, looks)
        said = self.answer_about(players, x[:, :, 0].T)
        if looks > 1:
            stripes = self.stripe_of(players, x.T) & (period - 1)
            stripes = stripes.astype(np.uint8, order="C")
            if self.voted:
                odd = (stripes & 1).sum(axis=0, dtype=np.int16)
                said = np.where(players.lookup(self.rota < self.voted), 2 * odd >= looks, said)
            stripes *= stripes < 1 << bits
            first = stripes[0]
            for later in stripes[1:]:
                first += (first == 0) * later
            sieves = (self.voted <= self.rota) & (self.rota < self.sieved)
            said = np.where(players.lookup(sieves), first, said)
        message: Ints = (said << bits * np.arange(parts)[:, None]).sum(axis=0)
        return message

    def count(self, replies: Replies) -> Ints:
        shifts = range(0, self.layout.parts * self.layout.bits, self.layout.bits)
        counts: Ints = np.sum([self.count_at(replies, shift) for shift in shifts], axis=0)
        return counts

    def claim(self, question: int, message: int, interval: Interval, who: str = "") -> str:
        parts, bits, looks, _, _ = self.layout
        claims = []
        for part in range(parts):
            colour, first = message >> part * bits & (1 << bits) - 1, part * looks + 1
            if question >= self.sieved:
                claims.append(super().claim(question, colour, interval, f"sample {first}"))
            else:
                vote = question < self.voted
                some = (("none", "one"), ("under half", "at least half"))[vote][colour > 0]
                who = f"{some} of samples {first} to {first + looks - 1}"
                runs = self.runs(question, colour or 1, 1 if colour else (1 << bits) - 1)
                claims.append(f"{who} is in {worded(*runs, interval)}")
        return "; ".join(claims)

    def _ranks(self, chosen: Ints) -> tuple[Ints, Ints]:
        """How many samples must pass for an answer other than 0, and how many must fail for 0."""
        looks = self.layout.looks
        needed = np.where(chosen < self.voted, (looks + 1) // 2, 1)[:, None]
        return needed, looks + 1 - needed

    def said(self, chosen: Ints, masses: Floats) -> Floats:
        """The chances of answers, from the colours' masses, as [question, colour]."""
        from scipy.special import betainc

        passing = masses[:, 1:].sum(axis=1, keepdims=True).clip(_LEAST, 1)
        none = betainc(*self._ranks(chosen)[::-1], 1 - passing)
        return np.hstack((none, masses[:, 1:] * (1 - none) / passing))

    def tangent(self, chosen: Ints, said: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Chances that are linear in the cells' masses, and right where the answers' are `said`.

        `shares` and the chances are [question, colour, cell]. With them comes the slope of each
        answer's chance in its own colour's mass.
        """
        from scipy.special import beta, betaincinv

        (passes, fails), none = self._ranks(chosen), said[:, :1].clip(_LEAST, 1 - _LEAST)
        passing = betaincinv(passes, fails, 1 - none)
        slope = passing ** (passes - 1) * (1 - passing) ** (fails - 1) / beta(passes, fails)
        gain = (1 - none) / passing
        # More mass in one named colour leaves fewer turns to the others.
        crowding = np.hstack((-slope, said[:, 1:] / (1 - none) * (slope - gain)))
        chances = crowding[:, :, None] * (1 - shares[:, :1] - passing[:, :, None])
        chances[:, 0] += none
        chances[:, 1:] += gain[:, :, None] * shares[:, 1:]
        return chances, np.hstack((slope, crowding[:, 1:] + gain))


@lru_cache(maxsize=64)
def sieves(setting: Setting, loss: str) -> Sieves:
    """The opening that suits messages which could name every colour, cut down to those named."""
    parts, bits, _, period, worth = chosen = layout(setting, loss)
    job = int(setting.players * parts * worth), bits, loss, setting.flip > 0
    stripes = first_round.opening(*job, setting.epsilon is not None, period * (period > 1 << bits))
    return Sieves(*(getattr(stripes, field.name) for field in fields(stripes)), layout=chosen)
