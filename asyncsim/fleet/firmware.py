"""What a device computes from a spec: here in numpy, and in `encoder.c.jinja` in C, step for step.

Floats meet only operations that IEEE 754 rounds exactly, and no rounded product is added to,
so fusing operations changes nothing. That is why every machine sends the same bits.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asyncsim._base.arrays import Floats, Ints, Words
from asyncsim._base.text import shown
from asyncsim.domain import Interval
from asyncsim.errors import InputError
from asyncsim.estimates import as_floats
from asyncsim.fleet.spec import KINDS, STRIPES, GivenSpec, QuestionTable, Spec
from asyncsim.protocols.shared.rota import hashed_bits
from asyncsim.replaying.device_ids import as_id, id_words

_LOG_BITS = 52


def encode(spec: GivenSpec, devices: Iterable[Any], values: ArrayLike) -> list[str]:
    """The reference device: for each id and value, the message as a string of bits.

    `spec` is `fleet.spec()`, or the path of a file that holds it. An id is text or an integer. A
    value outside the range counts at the nearer end. NaN or None gives the empty string, which
    means that the device sends nothing. A private spec's noise comes from the operating system.
    """
    read, numbers, words = Spec.read(spec), as_floats("the values", values), words_of(devices)
    if numbers.shape != words.shape:
        raise InputError(
            f"each of the {len(words):,} devices needs one value; their shape is {numbers.shape}"
        )
    table, absent = read.table, np.isnan(numbers)
    u = _fraction(np.where(absent, -np.inf, numbers), read.setting.interval)
    messages = _answers(table, np.take(table.rota, read.turns(words)), u)
    if table.randomiser is not None:
        messages = table.randomiser.draw(messages, lambda _: _random_words(len(u)))
    distinct, places = np.unique(messages, return_inverse=True)
    texts = [format(message, f"0{table.bits}b") for message in distinct.tolist()] + [""]
    return [texts[place] for place in np.where(absent, -1, places).tolist()]


def words_of(devices: Iterable[Any]) -> Words:
    """The hash of each id."""
    import polars as pl

    if isinstance(devices, str | bytes) or not isinstance(devices, Iterable):
        raise InputError(f"devices must be a list of ids, not {shown(devices)}")
    return id_words(pl.Series(list(map(as_id, devices)), dtype=pl.String)).to_numpy()


def _random_words(count: int) -> Words:
    return np.frombuffer(bytearray(os.urandom(8 * count)), np.uint64)


def _scaled(x: ArrayLike, domain: Interval) -> Floats:
    """`x` on the range's scale. A logarithm is to base 2, a bit at a time, by squaring."""
    if not domain.log:
        return np.asarray(x, float)
    halves, exponents = np.frexp(np.asarray(x) + domain.knee)
    y, fraction = 2 * halves, np.zeros(halves.shape)
    for bit in range(1, _LOG_BITS + 1):
        y *= y
        over = y >= 2
        fraction += over * 2.0**-bit
        y /= 1 + over
    return np.asarray(exponents - 1 + fraction)


def _ends(domain: Interval) -> tuple[float, float]:
    """Where the range starts on its scale, and its length there."""
    start, stop = _scaled([domain.low, domain.high], domain).tolist()
    if not start < stop:
        raise InputError("the range is too narrow for a log scale")
    return start, stop - start


def _fraction(x: Floats, domain: Interval) -> Words:
    """Each value's place in the range, from 0 to 2^32."""
    start, span = _ends(domain)
    share = (_scaled(x.clip(domain.low, domain.high), domain) - start) / span
    return np.asarray(np.rint(share.clip(0, 1) * 2**32), np.uint64)


def _columns(table: QuestionTable) -> Words:
    """Five rows of numbers below 2^32: each question's kind, its colours, and three more."""
    rows = []
    for kind, colours, first, *rest in table.questions:
        numbers = [*divmod(first, 2048), *rest] if kind == STRIPES else [first, *rest, 0, 0]
        rows.append([KINDS.index(kind), colours, *numbers[:3]])
    return np.array(rows, np.uint64).T


def _answers(table: QuestionTable, asked: Ints, u: Words) -> Any:
    kind, colours, a, b, c = _columns(table)[:, asked]
    inside = np.minimum(u, 2**32 - 1)
    striped = inside * a + (inside * b + (c << 32) >> 11) >> 32
    hashed = hashed_bits(u / 2**32, a.view(np.int64)).view(np.uint64)
    # A cell before the first wraps round, and so is past the last.
    place = np.array(table.edges, np.uint64).searchsorted(inside, "right").astype(np.uint64) - a
    paint = np.array([*table.paint, 0], np.uint64)
    painted = paint.take((c + place).view(np.int64), mode="clip") * (place < b)
    return np.choose(kind.view(np.int64), [striped, hashed, painted, a]) % colours


def c_encoder(spec: GivenSpec, name: str = "asyncsim") -> str:
    """The source of a C99 file, with no dependencies, whose `NAME_encode` does what `encode` does.

    The comment at its top says how to call it.
    """
    import jinja2

    if not isinstance(name, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,40}", name):
        raise InputError(f"the name must be a C identifier, such as latency; not {shown(name)}")
    read = Spec.read(spec)
    table, domain = read.table, read.setting.interval
    start, span = _ends(domain)
    floats = {
        "LOW": domain.low,
        "HIGH": domain.high,
        "KNEE": domain.knee,
        "START": start,
        "SPAN": span,
    }
    source = Path(__file__).with_name("encoder.c.jinja").read_text()
    template = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True).from_string(source)
    return template.render(
        name=name,
        spec=read,
        table=table,
        columns=dict(
            zip(["KIND", "COLOURS", "A", "B", "C"], _columns(table).tolist(), strict=True)
        ),
        floats={key: (value.hex(), value) for key, value in floats.items()},
        log=domain.log and _LOG_BITS,
        noise=table.randomiser,
    )
