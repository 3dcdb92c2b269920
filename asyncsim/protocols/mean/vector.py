"""The mean of a normal vector. Each bit says whether one coordinate is above a threshold.

A wave lists its questions threshold by threshold, and within one by coordinate. With w bits a
message, bit b of player i answers question (i·w + b) modulo their number.
"""

import dataclasses
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Floats, Ints
from asyncsim.model import Board, Message, Players, Replies, Review, Scheduler, Setting
from asyncsim.model.schedulers import NonInteractive, Rounds
from asyncsim.problems import VectorMean
from asyncsim.protocols.mean.base import GaussianMean, bit_channel
from asyncsim.protocols.mean.probits import Probits, sparse_means
from asyncsim.protocols.shared.responds import Responds

MAX_QUESTIONS = 2**22
_LEAST_ANSWERS = 8
_MOST_SEARCHES = 15  # halvings from the largest dimension to two coordinates
_KEPT, _DECAY, _SEARCH = 0.5, 0.6, 0.9
"""Each round of a search keeps this share of the coordinates, and takes this share of the players
of the round before. The last is the share of all players that the search takes."""


@dataclass(frozen=True)
class OneWaveVectorMean(GaussianMean, Responds):
    """Players compare ℓ coordinates each with thresholds that cover ±`bound`, in one wave.

    Coordinates are independent and normal, with a known `deviation`. If at most `sparsity` of the
    means are not zero, say so, and the referee shrinks the rest away. A player with several samples
    uses their average. The result is an array: NaN, with a warning, for a mean outside the bound.
    """

    name = "vector-mean"
    problem = VectorMean()  # type: ignore[assignment]
    takes_vectors = takes_several_samples = True

    bound: float = 4.0
    sparsity: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("sparsity", checks.whole, 1)

    @property
    def scheduler(self) -> Scheduler:
        return NonInteractive()

    def refusal(self, setting: Setting) -> str | None:
        if self._steps(setting) * setting.shape[-1] > MAX_QUESTIONS:
            return f"it would need over {MAX_QUESTIONS:,} thresholds: lower the option `bound`"
        return super().refusal(setting)

    def _unit(self, setting: Setting) -> float:
        """The deviation of a player's average."""
        return self.deviation / math.sqrt(setting.samples)

    def _steps(self, setting: Setting) -> int:
        """Thresholds two deviations apart tell equally much about every mean between them."""
        return math.ceil(self.bound / self._unit(setting))

    def _bits(self, setting: Setting, coordinates: int) -> int:
        """A private player answers one question."""
        return min(setting.bits, coordinates) if setting.epsilon is None else 1

    def questions(self, note: Any, setting: Setting) -> tuple[Ints, Floats]:
        """A wave's coordinates, and its rows of thresholds in the data's units.

        A note holds coordinates and a threshold for each. None stands for all, or for the grid.
        """
        coordinates, centres = (None, None) if note is None else note
        coordinates = np.arange(setting.shape[-1]) if coordinates is None else coordinates
        if centres is not None:
            return coordinates, np.broadcast_to(centres, (1, len(coordinates)))
        steps = self._steps(setting)
        grid = (2 * np.arange(steps)[:, None] + 1 - steps) * self.bound / steps
        return coordinates, np.broadcast_to(grid, (steps, len(coordinates)))

    def speak(self, players: Players) -> Ints:
        coordinates, thresholds = self.questions(players.note, players.setting)
        asked = _asked(players.ids, players.bits, thresholds.size)
        row = asked // len(coordinates)
        column = asked - row * len(coordinates)
        x = players.x.reshape(len(players), players.setting.samples, -1)
        held = x[np.arange(len(x)), :, coordinates.take(column)].mean(axis=-1)
        return np.asarray(((held > thresholds[row, column]) << _places(players.bits)).sum(axis=0))

    async def _ask(self, board: Board, group: range, note: Any = None) -> Probits:
        """One wave's answers, with a column for every coordinate."""
        setting, noise = board.setting, self.randomiser(board.setting)
        coordinates, asked = self.questions(note, setting)
        shape = (len(asked), setting.shape[-1])
        thresholds, counts = np.zeros(shape), np.zeros((*shape, 2), np.int64)
        count, bits = partial(_count, asked.size), self._bits(setting, len(coordinates))
        tally = await board.tally(group, count, note, bits, randomiser=noise)
        thresholds[:, coordinates] = asked / self._unit(setting)
        counts[:, coordinates] = tally.counts.reshape(*asked.shape, 2)
        return Probits(thresholds, counts, bit_channel(setting).flip)

    def _rough(self, grid: Probits, setting: Setting) -> Floats:
        """A start for the fit, in deviations: a higher sample is above more of the thresholds."""
        lead = (grid.counts[..., 1] - grid.counts[..., 0]) / np.maximum(grid.counts.sum(axis=-1), 1)
        share = lead.mean(axis=0) / ((1 - 2 * grid.flip) or 1)
        return np.asarray(share.clip(-1, 1) * self.bound / self._unit(setting))

    async def referee(self, board: Board) -> Floats:
        grid = await self._ask(board, board.everyone)
        return self._estimate(board, grid, self._rough(grid, board.setting), grid.thresholds.size)

    def _estimate(self, board: Board, answers: Probits, start: Floats, questions: int) -> Floats:
        unit, size = self._unit(board.setting), len(start)
        reach = self.bound / unit
        means, information = answers.fit(start, reach)
        # No coordinate of so many gains this much likelihood by chance.
        beaten = answers.log_likelihood(means) - (math.log(size) + 10)
        outside = answers.log_likelihood(means.clip(-reach, reach)) < beaten
        if (heard := answers.counts.sum()) * (
            1 - 2 * answers.flip
        ) ** 2 < _LEAST_ANSWERS * questions:
            board.warn(
                f"too few players: {heard:,} bits were heard, and {self.name} needs about "
                f"{_LEAST_ANSWERS * questions:,} clean ones for {size:,} means within "
                f"±{self.bound:g}, so the estimate may be far off. Use more, or a tighter bound."
            )
        if outside.any():
            board.warn(
                f"{outside.sum():,} of the {size:,} means lie outside ±{self.bound:g}, so they "
                "cannot be estimated: raise the option `bound`"
            )
        self._check_fit(board, answers.above(means).ravel(), answers.counts.reshape(-1, 2))
        if self.sparsity is not None and self.sparsity < size:
            if (found := (answers.log_likelihood(0 * means) < beaten).sum()) > self.sparsity:
                board.warn(
                    f"at least {found:,} means are not zero, so some may be lost or shrunk: raise "
                    "the option `sparsity`"
                )
            means = sparse_means(means, information, reach, self.sparsity / size)
        return np.where(outside, np.nan, np.clip(means * unit, -self.bound, self.bound))

    def roles(self, ids: Ints, note: Any, review: Review) -> Ints:
        return ids % self.questions(note, review.setting)[1].size

    def explain(self, message: Message, review: Review) -> str:
        coordinates, thresholds = self.questions(message.note, review.setting)
        asked, parts = _asked(np.array([message.player]), message.width, thresholds.size), []
        for shift, question in enumerate(asked[::-1, 0]):
            row, column = divmod(question, len(coordinates))
            sign = "?" if message.delivered is None else "≤>"[message.delivered >> shift & 1]
            parts.append(f"x[{coordinates[column]}] {sign} {thresholds[row, column]:.6g}")
        return ", ".join(parts[::-1]) + "; did not arrive" * (message.delivered is None)


@dataclass(frozen=True)
class RoundsVectorMean(OneWaveVectorMean):
    """A first round finds each mean roughly, and a second asks at those estimates.

    The squared error tends to (π/2)·d²/(n·ℓ) squared deviations, whatever the `bound`. With
    `sparsity`, earlier rounds ask for signs and drop the half of the coordinates that look most
    like zero, again and again. The options and the result are those of `vector-mean`.
    """

    name = "vector-mean-rounds"

    @property
    def scheduler(self) -> Scheduler:
        return Rounds(2 if self.sparsity is None else 2 + _MOST_SEARCHES)

    async def referee(self, board: Board) -> Floats:
        setting, size = board.setting, board.setting.shape[-1]
        left, rest, signs = await self._search(board)
        # As in `mean-two-rounds`, this balances the first round's cost with its estimates' error.
        cost = self._steps(setting) * len(left) / self._bits(setting, len(left))
        cost /= max((1 - 2 * signs.flip) ** 2, 1e-4)
        first = math.ceil(min(max(math.sqrt(0.6 * cost * len(rest)), 16 * cost), len(rest) / 2))
        chosen = None if len(left) == size else left
        grid = await self._ask(board, rest[:first], None if chosen is None else (chosen, None))
        means, _ = (signs + grid).fit(self._rough(grid, setting), self.bound / self._unit(setting))
        # Rounding keeps the last bits of the fit, which differ between machines, out of the note.
        centres = np.rint(means[left] * 256) / 256 * self._unit(setting)
        answers = signs + grid + await self._ask(board, rest[first:], (chosen, centres))
        return self._estimate(board, answers, means, size + self._steps(setting) * len(left))

    async def _search(self, board: Board) -> tuple[Ints, range, Probits]:
        """The coordinates that may not be zero, the players yet to speak, and the signs heard."""
        size = board.setting.shape[-1]
        left, signs = np.arange(size), await self._ask(board, range(0), (None, 0.0))
        rounds = max(0, math.floor(math.log(2 * (self.sparsity or size) / size, _KEPT) + 1e-9))
        first = 0
        for done in range(1, rounds + 1):
            last = round(_SEARCH * board.players * (1 - _DECAY**done) / (1 - _DECAY**rounds))
            more = await self._ask(board, range(first, last), (left if done > 1 else None, 0.0))
            signs, first = dataclasses.replace(signs, counts=signs.counts + more.counts), last
            zeros, ones = signs.counts[0, left].T
            order = np.argsort(-np.abs(ones - zeros) / np.sqrt(ones + zeros + 1), kind="stable")
            left = np.sort(left[order[: math.ceil(len(left) * _KEPT)]])
        return left, board.everyone[first:], signs


def _asked(ids: Ints, width: int, questions: int) -> Ints:
    """The question that each bit answers, with a column for each player."""
    numbers = ids * width + np.arange(width)[:, None]
    numbers -= numbers // questions * questions  # several times quicker than %
    return numbers


def _places(width: int) -> Ints:
    """Each bit's place in a message, as a column."""
    return np.arange(width)[::-1, None]


def _count(questions: int, replies: Replies) -> Ints:
    """(zeros, ones) for each question, in one flat array."""
    ones = replies.values.astype(np.int64) >> _places(replies.bits) & 1
    cells = 2 * _asked(replies.ids, replies.bits, questions) + ones
    return np.bincount(cells.ravel(), minlength=2 * questions)
