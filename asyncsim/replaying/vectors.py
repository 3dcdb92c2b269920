"""Test vectors of any noninteractive protocol's encoder, for firmware to match."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Array, ids_at
from asyncsim._base.coins import Coins
from asyncsim._base.files import PathLike
from asyncsim.domain import Alphabet, Domain, Interval
from asyncsim.errors import InputError
from asyncsim.model import Player, Protocol, WaveContext
from asyncsim.replaying.deployment import Deployment
from asyncsim.replaying.tracing import speak_alone
from asyncsim.transcript import Transcript
from asyncsim.transcript.display import bit_text

MAX_VECTORS = 10**5
_UNIT = 2**32
_SPARE_CANDIDATES = 1000


@dataclass(frozen=True)
class Vector:
    """The inputs of one device, and the message that it must send."""

    player: int
    value: float
    """The sample in the data's units, or the symbol."""
    u: int | None
    """On an interval, the sample in steps of 2^-32 of the range: exactly what the encoder saw."""
    coins: dict[str, int]
    """The 64-bit private word of each name that the encoder read."""
    message: str
    """What the device says. In a private run, that is the input of the randomiser."""


def encoder_vectors(
    protocol: Protocol | type[Protocol] | str | None = None,
    *,
    players: float | None = None,
    bits: int | None = None,
    domain: Domain | tuple[float, float] | None = None,
    seed: int | None = None,
    flip: float | None = None,
    like: Transcript | PathLike | None = None,
    count: int = 16,
) -> list[Vector]:
    """`count` vectors: the ends of the ids and of the domain, then a spread of the messages.

    The other arguments are those of `import_log`.
    """
    return vectors_of(Deployment.of(protocol, players, bits, domain, seed, flip, like), count)


def vectors_of(deployment: Deployment, count: int) -> list[Vector]:
    """As `encoder_vectors`."""
    count = checks.whole("count", count, 1, MAX_VECTORS)
    if deployment.setting.shape:
        raise InputError("encoder vectors exist only for players who hold one number")
    with deployment.opened() as (referee, opened):
        (_, speakers, bits), setting = opened.wave, deployment.setting
    draws = range(count + _SPARE_CANDIDATES)
    coins = Coins.from_seed(deployment.seed or 0, "vectors")
    rows = coins.integers("player", len(speakers), draws)
    rows[:2] = 0, len(speakers) - 1
    private, domain = deployment.coins.private, setting.domain
    ids, samples = ids_at(speakers, rows).tolist(), _samples(domain, coins, draws).tolist()
    # Each player has a context of its own, on which its coins are watched.
    context = partial(WaveContext, setting, bits, private, referee.public, None, opened.randomiser)
    players = [Player(id, x, opened.note, 0, context()) for id, x in zip(ids, samples, strict=True)]
    vectors = []
    said = speak_alone([(deployment.protocol, each) for each in players], repeat_turns=False)
    for player, (message, watched) in zip(players, said, strict=True):
        value, u = player.x, None
        if isinstance(domain, Interval):
            value, u = float(domain.from_unit(player.x)), int(player.x * _UNIT)
        words = {name: private.words(name, player.id) for name in watched.read}
        vectors.append(Vector(player.id, value, u, words, bit_text(message, player.bits)))
    # Under some encoders nearly every message is 0, so take one of each message in turn.
    seen: Counter[str] = Counter()
    turns = []
    for vector in vectors[2:]:
        turns.append(seen[vector.message])
        seen[vector.message] += 1
    chosen = [0, 1, *(np.argsort(turns, kind="stable") + 2).tolist()][:count]
    return sorted((vectors[row] for row in chosen), key=lambda vector: vector.player)


def _samples(domain: Domain, coins: Coins, draws: range) -> Array:
    last = domain.size - 1 if isinstance(domain, Alphabet) else _UNIT
    steps = coins.integers("sample", last + 1, draws)
    steps[:2] = 0, last
    if isinstance(domain, Alphabet):
        return steps
    return steps / _UNIT if isinstance(domain, Interval) else (steps >> 16) / 2**12 - 8
