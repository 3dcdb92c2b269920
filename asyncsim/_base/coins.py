"""Addressed randomness: a draw is a pure function of (seed, purpose, name, index).

The word at index i of a stream is SplitMix64's output function applied to `key + i * GAMMA`, where
the key is a SHA-256 hash of the stream's address. Having no state, it gives the same word whatever
the chunk size, task order or worker count, and scattered indices cost no more than adjacent ones.
"""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, overload

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Floats, Ids, Ints, Words
from asyncsim._base.normal import normal

_GAMMA = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_ARRAY_ROUNDS = [[np.array(number, np.uint64) for number in pair] for pair in _ROUNDS]
_LAST_SHIFT = 31
_SHARED = ("public", "referee", "faults")
_WORD = 2**64 - 1
_STRIDES = np.arange(1 << 17, dtype=np.uint64) * np.uint64(_GAMMA)


@lru_cache(maxsize=4096)
def _stream_key(secret: bytes, name: str) -> int:
    return int.from_bytes(hashlib.sha256(secret + name.encode()).digest()[:8], "big")


@dataclass(frozen=True, repr=False)
class Coins:
    """Any number of named, independent streams of random words.

    Each method takes a stream's name and the indices to read: one int for one value, or a range or
    an integer array for an array of values. Reading an index twice gives the same value twice.
    """

    secret: bytes

    @classmethod
    def from_seed(cls, seed: int, purpose: str) -> "Coins":
        """The coins for one purpose. They reveal neither the seed nor another purpose's coins."""
        return cls(hashlib.sha256(f"asyncsim/{seed}/{purpose}".encode()).digest())

    @overload
    def words(self, name: str, at: int = 0) -> int: ...
    @overload
    def words(self, name: str, at: Ids) -> Words: ...
    def words(self, name: str, at: int | Ids = 0) -> int | Words:
        """Uniform 64-bit words."""
        key = _stream_key(self.secret, name)
        if isinstance(at, int | np.integer):
            word = (key + int(at) * _GAMMA) & _WORD
            for shift, factor in _ROUNDS:
                word = ((word ^ (word >> shift)) * factor) & _WORD
            return word ^ (word >> _LAST_SHIFT)
        if isinstance(at, range) and at.step == 1 and len(at) <= len(_STRIDES):
            words = _STRIDES[: len(at)] + np.uint64((key + at.start * _GAMMA) & _WORD)
        else:
            indices = np.arange(at.start, at.stop, at.step) if isinstance(at, range) else at
            words = np.asarray(indices).astype(np.int64, casting="same_kind").view(np.uint64)
            words *= np.uint64(_GAMMA)
            words += np.uint64(key)
        shifted = np.empty_like(words)
        for places, times in _ARRAY_ROUNDS:
            words ^= np.right_shift(words, places, out=shifted)
            words *= times
        words ^= np.right_shift(words, _LAST_SHIFT, out=shifted)
        return words

    @overload
    def uniform(self, name: str, at: int = 0) -> float: ...
    @overload
    def uniform(self, name: str, at: Ids) -> Floats: ...
    def uniform(self, name: str, at: int | Ids = 0) -> float | Floats:
        """Uniform multiples of 2^-53 in [0, 1)."""
        words = self.words(name, at)
        if isinstance(words, int):
            return (words >> 11) * 2.0**-53
        words >>= 11
        return np.multiply(words.view(np.int64), 2.0**-53, dtype=np.float64)

    @overload
    def integers(self, name: str, below: int, at: int = 0) -> int: ...
    @overload
    def integers(self, name: str, below: int, at: Ids) -> Ints: ...
    def integers(self, name: str, below: int, at: int | Ids = 0) -> int | Ints:
        """Integers in [0, below), each with a probability within 2^-64 of 1/below."""
        below = checks.whole("below", below, 1, 2**63)
        words = self.words(name, at)
        if isinstance(words, int):
            return words % below
        words -= words // np.uint64(below) * np.uint64(below)  # several times quicker than %
        return words.view(np.int64)

    @overload
    def normal(self, name: str, at: int = 0) -> float: ...
    @overload
    def normal(self, name: str, at: Ids) -> Floats: ...
    def normal(self, name: str, at: int | Ids = 0) -> float | Floats:
        """Standard normal draws, within ±6.5 and the same on every machine."""
        words = self.words(name, at)
        if isinstance(words, int):
            return float(normal(np.array([words], np.uint64))[0])
        return normal(words)

    def permutation(self, name: str, size: int) -> Ints:
        """A uniformly random order of 0..size-1."""
        return np.argsort(self.words(name, range(size)), kind="stable")


class RunCoins(NamedTuple):
    """A run's coins for each purpose."""

    samples: Coins
    private: Coins
    public: Coins
    referee: Coins
    faults: Coins
    noise: Coins
    """For randomisers."""
    liars: Coins

    @classmethod
    def from_seed(cls, seed: int) -> "RunCoins":
        return cls(*(Coins.from_seed(seed, purpose) for purpose in cls._fields))

    def shared(self) -> dict[str, str]:
        """The secrets of the coins that a referee may know, in hex. They reveal no others."""
        return {purpose: getattr(self, purpose).secret.hex() for purpose in _SHARED}

    @classmethod
    def from_shared(cls, shared: dict[str, str]) -> "RunCoins":
        """The inverse of `shared`. The other coins are blanks."""
        known = {purpose: Coins(bytes.fromhex(shared[purpose])) for purpose in _SHARED}
        return cls(*(known.get(purpose, Coins(b"")) for purpose in cls._fields))


def derive_seed(seed: int, *parts: object) -> int:
    """A seed for one repeat or cell of an experiment, independent of those for other `parts`.

    It has 48 bits, so that JSON readers and spreadsheets hold it exactly.
    """
    return Coins.from_seed(seed, "derived").words(repr([str(part) for part in parts])) >> 16
