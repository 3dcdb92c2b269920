"""What a player may see: its own sample and coins, the note, and what the model makes public."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, overload

import numpy as np
from bitarray import bitarray

from asyncsim import limits
from asyncsim._base import checks
from asyncsim._base.arrays import Array, Floats, Ids, Ints, Words, id_array, ids_at, spread
from asyncsim._base.coins import Coins
from asyncsim.errors import ModelViolation
from asyncsim.model.randomisers import Randomiser
from asyncsim.model.replies import History
from asyncsim.model.setting import Setting

_Words = TypeVar("_Words")
_Floats = TypeVar("_Floats")
_Ints = TypeVar("_Ints")


@dataclass(slots=True)
class WaveContext:
    """What the speakers of a wave have in common. None marks what the model withholds."""

    setting: Setting
    width: int
    """The length of a message."""
    private: Coins
    public: Coins | None
    board: History | None
    randomiser: Randomiser | None = None
    bits: int = field(init=False)
    """The length of what a player says: a message, or the input of the randomiser."""

    def __post_init__(self) -> None:
        noise = self.randomiser
        self.bits = self.width if noise is None else max(1, (noise.inputs - 1).bit_length())


class PrivateCoins(Generic[_Words, _Floats, _Ints]):
    """One value a player for each name, or with `size` an array of so many.

    A name gives the same value on every turn.
    """

    __slots__ = ("_at", "_coins")

    def __init__(self, coins: Coins, at: int | Ids) -> None:
        self._coins: Any = coins
        self._at = at

    @overload
    def words(self, name: str = "") -> _Words: ...
    @overload
    def words(self, name: str = "", *, size: int) -> Words: ...
    def words(self, name: str = "", *, size: int | None = None) -> Any:
        """Uniform 64-bit words."""
        if size is None:
            return self._coins.words(name, self._at)
        return self._vectors(self._coins.words, name, size)

    @overload
    def uniform(self, name: str = "") -> _Floats: ...
    @overload
    def uniform(self, name: str = "", *, size: int) -> Floats: ...
    def uniform(self, name: str = "", *, size: int | None = None) -> Any:
        """Uniform in [0, 1)."""
        if size is None:
            return self._coins.uniform(name, self._at)
        return self._vectors(self._coins.uniform, name, size)

    @overload
    def normal(self, name: str = "") -> _Floats: ...
    @overload
    def normal(self, name: str = "", *, size: int) -> Floats: ...
    def normal(self, name: str = "", *, size: int | None = None) -> Any:
        """Standard normal."""
        if size is None:
            return self._coins.normal(name, self._at)
        return self._vectors(self._coins.normal, name, size)

    @overload
    def integers(self, name: str, below: int) -> _Ints: ...
    @overload
    def integers(self, name: str, below: int, *, size: int) -> Ints: ...
    def integers(self, name: str, below: int, *, size: int | None = None) -> Any:
        """Uniform in 0..below-1."""
        if size is None:
            return self._coins.integers(name, below, self._at)
        return self._vectors(self._coins.integers, name, size, below)

    def _vectors(self, draw: Callable[..., Array], name: str, size: int, *below: int) -> Array:
        size, at = checks.whole("size", size, 1, limits.MAX_NUMBERS), self._at
        # A stream for each size, or one player's vector would overlap another's of another size.
        if isinstance(at, int):
            return draw(f"{name}[{size}]", *below, range(at * size, (at + 1) * size))
        return draw(f"{name}[{size}]", *below, spread(at, size)).reshape(-1, size)


def one_each(x: Array) -> list[Any]:
    """Each row's `x` as a single player has it: a Python number, or a read-only array."""
    if x.ndim == 1:
        return x.tolist()  # type: ignore[no-any-return]
    x = x.view()
    x.flags.writeable = False
    return list(x)


class _Speaker(ABC):
    __slots__ = ("_context", "note", "wave")
    _context: WaveContext
    note: Any
    """What the referee posted for this wave, read-only."""
    wave: int
    """The wave's number. Players who speak in turn for a one-wave protocol all see the first."""

    @abstractmethod
    def _first_id(self) -> int | None: ...

    @property
    def bits(self) -> int:
        """The length of the answer wanted now: the message, or the input of its randomiser."""
        return self._context.bits

    @property
    def randomiser(self) -> Randomiser | None:
        """The noise that the rules will add to this answer, if any."""
        return self._context.randomiser

    @property
    def setting(self) -> Setting:
        """What everybody knows in advance."""
        return self._context.setting

    @property
    def public(self) -> Coins:
        """The coins that everybody shares, if the model has any."""
        if self._context.public is None:
            detail = "read public coins, which need NonInteractive(public_coins=True) or stronger"
            raise ModelViolation("public coins", detail, self.wave, self._first_id())
        return self._context.public

    @property
    def board(self) -> History:
        """All earlier waves, if the model is interactive."""
        if self._context.board is None:
            detail = "read the board, which a noninteractive player cannot see"
            raise ModelViolation("board", detail, self.wave, self._first_id())
        return self._context.board


class Players(_Speaker):
    """Some of a wave's speakers, one to a row. Row i's message may depend on row i alone."""

    __slots__ = ("_ids", "x")

    def __init__(self, ids: Ids, x: Array, note: Any, wave: int, context: WaveContext) -> None:
        self._ids, self.note, self.wave, self._context = ids, note, wave, context
        self.x = x
        """The samples: in [0, 1] for an interval or a box, integers for an alphabet. The shape is
        (rows,), or (rows, d) for vectors; with m samples each, (rows, m) or (rows, m, d)."""

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, rows: Array | Sequence[int] | slice) -> "Players":
        """The players at these rows: a slice, a mask, or row numbers."""
        if isinstance(rows, slice):
            return Players(self._ids[rows], self.x[rows], self.note, self.wave, self._context)
        rows = np.asarray(rows)
        if rows.ndim != 1:
            raise TypeError("players[...] takes a slice, a mask or row numbers; see players.each()")
        if rows.dtype == bool:
            if len(rows) != len(self):
                raise IndexError(f"a mask of {len(rows)} rows does not fit {len(self)} players")
            (rows,) = rows.nonzero()
        elif not len(rows):
            rows = np.zeros(0, np.int64)
        else:
            # A narrow type would wrap when the first id is added.
            rows = rows.astype(np.int64, casting="same_kind", copy=False)
            if rows.min() < 0:
                rows = np.arange(len(self)).take(rows)
        return Players(
            ids_at(self._ids, rows), self.x.take(rows, 0), self.note, self.wave, self._context
        )

    def __iter__(self) -> Iterator["Player"]:
        return self.each()

    def _first_id(self) -> int | None:
        return int(self._ids[0]) if len(self._ids) else None

    @property
    def ids(self) -> Ints:
        """Each row's player, numbered from 0."""
        return id_array(self._ids)

    @property
    def private(self) -> PrivateCoins[Words, Floats, Ints]:
        """Each row's own coins, which nobody else sees."""
        return PrivateCoins(self._context.private, self._ids)

    def each(self) -> Iterator["Player"]:
        """The rows as single players."""
        note, wave, context = self.note, self.wave, self._context
        rows = zip(self.ids.tolist(), one_each(self.x), strict=True)
        return (Player(id, x, note, wave, context) for id, x in rows)

    def lookup(self, table: Array) -> Array:
        """`table[ids % len(table)]`, at the speed of a copy when the ids are consecutive."""
        ids, period = self._ids, len(table)
        if not (isinstance(ids, range) and ids.step == 1):
            array = id_array(ids)
            array -= array // period * period
            return table.take(array, axis=0)
        rows = np.empty((len(ids), *table.shape[1:]), table.dtype)
        first = table[ids.start % period :][: len(ids)]
        done = min(period, len(ids))
        rows[: len(first)] = first
        rows[len(first) : done] = table[: done - len(first)]
        while done < len(ids):
            more = min(done, len(ids) - done)
            rows[done : done + more] = rows[:more]
            done += more
        return rows


class Player(_Speaker):
    """One speaker on one turn. `x` is a Python number, or a read-only array if it holds more."""

    __slots__ = ("id", "x")

    def __init__(self, id: int, x: Any, note: Any, wave: int, context: WaveContext) -> None:
        self.id = id
        self.x = x
        self.note = note
        self.wave = wave
        self._context = context

    def _first_id(self) -> int:
        return self.id

    @property
    def private(self) -> PrivateCoins[int, float, int]:
        """This player's own coins, which nobody else sees."""
        return PrivateCoins(self._context.private, self.id)


class AsyncPlayer(Player):
    """A player's handle in `Protocol.play`. Its task starts when it is first asked to speak."""

    __slots__ = ()

    @abstractmethod
    async def turn(self) -> Player:
        """Wait to be asked; the result has the turn's `note`, `bits`, `public` and `board`.

        If no turn ever comes, the wait ends in cancellation.
        """

    @abstractmethod
    async def send(self, message: bitarray) -> None:
        """Answer the turn with exactly its `bits` bits; `message[0]` is the most significant."""

    @abstractmethod
    def turns(self) -> AsyncIterator[Player]:
        """Every turn of this player, for `async for`. It ends once no turn can follow."""
