"""The spec of one round: all that a device needs, and all that the server decodes by."""

import hashlib
import json
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Array, Words
from asyncsim._base.files import PathLike
from asyncsim.errors import InputError
from asyncsim.model import RandomisedResponse, Setting
from asyncsim.replaying.device_ids import mix

FORMAT, VERSION = "asyncsim spec", 1
MOST_TURNS = 2**16
STRIPES, HASH, CELLS, CONTROL = KINDS = ("stripes", "hash", "cells", "control")
_STOPS = {STRIPES: (2**43, 2**11), HASH: (2**30,), CELLS: (2**30,) * 3, CONTROL: (2,)}
_TURNS_A_CONTROL = 32
GivenSpec: TypeAlias = dict[str, Any] | PathLike


@dataclass(frozen=True)
class QuestionTable:
    """What any deployable protocol asks, in whole numbers, of a sample `u` from 0 to 2^32.

    A device answers `questions[rota[turn]]`, which is one of these lists:

    - `["stripes", colours, stripes, shift]`, with the last two in units of 1/2048;
    - `["hash", colours, salt]`;
    - `["cells", colours, first, count, at]`: `paint[at + cell - first]` for `count` cells from
      `first` on, and 0 for the others, where `cell` counts the `edges` that are at most `u`;
    - `["control", colours, answer]`, whatever the sample. Its turns are the rota's last.

    The answer goes through the `randomiser`, if any, and is sent in `bits` bits.
    """

    bits: int
    rota: list[int]
    questions: list[list[Any]]
    edges: list[int]
    paint: list[int]
    randomiser: RandomisedResponse | None

    def with_controls(self) -> "QuestionTable":
        """With a few more turns, whose answer is known. It is 1, since 0 is often the commonest.

        Without them, answers to other questions can pass for a flatter law or a heavier tail.
        """
        rota = self.rota * math.ceil(_TURNS_A_CONTROL / len(self.rota))
        rota += [len(self.questions)] * (len(rota) // _TURNS_A_CONTROL)
        return replace(self, rota=rota, questions=[*self.questions, [CONTROL, 2, 1]])

    def without_controls(self) -> "QuestionTable":
        """What the protocol itself asks."""
        questions = [row for row in self.questions if row[0] != CONTROL]
        return replace(self, rota=[q for q in self.rota if q < len(questions)], questions=questions)


@dataclass(frozen=True)
class Spec:
    """A checked spec. `data` is its JSON form."""

    data: dict[str, Any]
    setting: Setting
    table: QuestionTable

    @classmethod
    def of(cls, about: dict[str, Any], table: QuestionTable) -> "Spec":
        """A new spec. `about` holds the protocol, the setting and the round."""
        if len(table.rota) > MOST_TURNS or len(table.edges) > 4 * MOST_TURNS:
            raise InputError("the question table would be too large for a device: use fewer bins")
        # The weight goes as text, since many JSON readers round integers above 2^53.
        noise = (used := table.randomiser) and used.describe() | {"other": str(used.other)}
        data = {"format": FORMAT, "version": VERSION} | about | vars(table) | {"randomiser": noise}
        return cls.read(data | {"fingerprint": _fingerprint(data)})

    @classmethod
    def read(cls, given: GivenSpec) -> "Spec":
        """From JSON data, or from the path of a file that holds it."""
        name, data = "the spec", given
        try:
            if isinstance(given, str) and given.startswith('{"'):
                raise InputError("it is JSON text: pass it through json.loads first")
            if isinstance(given, str | os.PathLike):
                name = f"{given} as a spec"
                data = json.loads(Path(given).read_bytes())
            if not isinstance(data, dict) or data.get("format") != FORMAT:
                raise InputError("it is not what `fleet.spec()` or `asyncsim fleet spec` gives")
            if data["version"] != VERSION:
                raise InputError(f"its format has version {data['version']!r}: upgrade asyncsim")
            if data["fingerprint"] != _fingerprint(data):
                raise InputError("it does not match its fingerprint, so it was changed or damaged")
            if (noise := data["randomiser"]) is not None:
                checks.choice("the randomiser", noise["kind"], ["response"])
                noise = RandomisedResponse.described(noise["symbols"], int(noise["other"]))
            parts = {name: data[name] for name in QuestionTable.__dataclass_fields__}
            table = QuestionTable(**parts | {"randomiser": noise})
            setting = Setting.from_json(data["setting"])
            return cls(data, setting, _checked(table, setting))
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        except KeyError as error:
            raise InputError(f"cannot use {name}: it has no {error}") from None
        except (InputError, ValueError, TypeError, LookupError, RecursionError) as error:
            raise InputError(f"cannot use {name}: {error}") from None

    @property
    def fingerprint(self) -> str:
        return str(self.data["fingerprint"])

    @property
    def key(self) -> int:
        """What makes a device's turn differ from spec to spec.

        Answers to another spec are then answers to random questions, which fit no law.
        """
        return int(self.fingerprint[-16:], 16)

    def turns(self, words: Words) -> Array:
        """The place in the rota of the devices whose ids have these hashes."""
        return (mix(words ^ np.uint64(self.key)) % np.uint64(len(self.table.rota))).astype(
            np.uint16
        )


def _fingerprint(data: dict[str, Any]) -> str:
    """The round and a hash. The letter keeps a spreadsheet from taking it for a number."""

    def number(text: str) -> float:  # JavaScript writes 720.0 as 720.
        return int(value) if (value := float(text)).is_integer() else value

    plain = json.loads(json.dumps(data | {"fingerprint": None}), parse_float=number)
    digest = hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()
    return f"r{data['round']:d}-{digest[:16]}"


def _checked(table: QuestionTable, setting: Setting) -> QuestionTable:
    """Only whole numbers in range reach the generated C, whoever wrote the spec."""

    def below(values: list[Any], stop: int) -> bool:
        return all(type(value) is int and 0 <= value < stop for value in values)

    noise, allowed = table.randomiser, setting.epsilon or math.inf
    if (noise.epsilon if noise else math.inf) > allowed * (1 + 1e-9):
        raise InputError(f"its randomiser does not keep to its epsilon, {allowed:g}")
    sound = below([table.bits], 63) and table.bits >= (noise.bits if noise else 1)
    most = min(noise.inputs if noise else 2**setting.bits, 2**31)
    sound &= 0 < len(table.rota) <= MOST_TURNS and below(table.rota, len(table.questions))
    sound &= below([*table.edges, *table.paint], 2**32) and table.edges == sorted(table.edges)
    for kind, colours, *numbers in table.questions:
        stops = _STOPS[checks.choice("a question's kind", kind, KINDS)]
        sound &= below([colours], most + 1) and colours > 0
        sound &= all(below([number], stop) for number, stop in zip(numbers, stops, strict=True))
        sound &= kind != CELLS or sum(numbers[1:]) <= len(table.paint)
    if not sound:
        raise InputError("its question table holds a number that is out of range")
    return table
