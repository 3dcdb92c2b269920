"""The checks that users get must fail when they should."""

import asyncio
import itertools
import math
from fractions import Fraction

import pytest
from example_protocols import Digits, Dither, Median, ask_everyone, scenario, scripted

import asyncsim as sim
from asyncsim import testing

THIRDS = {0.25: Fraction(1, 3), 0.75: Fraction(2, 3)}


def test_check_engines_catches_what_the_spot_check_misses():
    sly = scripted(ask_everyone, lambda p: (p.ids == 20) & (len(p) > 40))
    sly_and_quiet = scripted(ask_everyone, lambda p: (p.ids == 0) | (p.ids == 20) & (len(p) > 40))
    with pytest.raises(sim.ModelViolation):
        testing.check_engines(scenario(sly))
    with pytest.raises(AssertionError, match="differs from Tasks"):
        testing.check_engines(scenario(sly_and_quiet))


def test_check_noninteractive():
    testing.check_noninteractive(scenario(Dither()), public_coins=True)
    with pytest.raises(AssertionError, match="public coins"):
        testing.check_noninteractive(scenario(Dither()))
    with pytest.raises(AssertionError, match="one wave"):
        testing.check_noninteractive(scenario(Digits()))

    def peek(p):  # only in company, and only in rows that the spot check does not try
        return (p.ids == 0) | (len(p) == 50) & (p.ids % 2 == 0) & (p.ids > 9) & (p.x.mean() < 0.4)

    with pytest.raises(AssertionError, match="other players' samples"):
        testing.check_noninteractive(scenario(scripted(ask_everyone, peek)))


def test_check_golden(tmp_path, monkeypatch):
    monkeypatch.delenv("ASYNCSIM_UPDATE_GOLDEN", raising=False)
    path = tmp_path / "golden" / "median.transcript"
    with pytest.raises(AssertionError, match="no golden transcript"):
        testing.check_golden(scenario(Median()), path)
    testing.check_golden(scenario(Median()), path, update=True)
    testing.check_golden(scenario(Median()), path)
    with pytest.raises(AssertionError, match="differs"):
        testing.check_golden(scenario(Median(), seed=2), path)


async def test_no_stray_tasks():
    with pytest.raises(AssertionError, match="still running"):
        async with testing.no_stray_tasks():
            task = asyncio.create_task(asyncio.sleep(0))
    await task


def test_exact_law_of_one_wave_is_a_product():
    law = testing.exact_law(scenario(Median(), 3, 1), THIRDS)
    assert law == {
        tuple(enumerate(bits)): Fraction(2 ** sum(bits), 27)
        for bits in itertools.product((0, 1), repeat=3)
    }


def test_exact_law_follows_interaction():
    # After a 1 the guess moves to 1 and nobody is above it; after a 0 it moves to 0.
    law = testing.exact_law(scenario(Median(), 2, 1, scheduler=sim.Sequential()), THIRDS)
    assert law == {((0, 0), (1, 1)): Fraction(1, 3), ((0, 1), (1, 0)): Fraction(2, 3)}
    cells = sim.Tabulated([1, 1, 1, 1])
    ties = testing.exact_law(scenario(Digits(), 2, 2, cells), of=lambda o: len(o.result))
    assert ties == {1: Fraction(3, 4), 2: Fraction(1, 4)}


def test_exact_law_enumerates_coins_and_faults():
    rounding = scripted(ask_everyone, lambda p: p.private.uniform() < p.x)
    noisy = scenario(rounding, 1, 1, faults=sim.Faults(drop=0.1, flip=0.25))
    one = Fraction(7, 12) * Fraction(3, 4) + Fraction(5, 12) * Fraction(1, 4)
    assert testing.exact_law(noisy, THIRDS, coin_values=4) == {
        ((0, None),): Fraction(1, 10),
        ((0, 1),): Fraction(9, 10) * one,
        ((0, 0),): Fraction(9, 10) * (1 - one),
    }
    with pytest.raises(sim.InputError, match="coin_values"):
        testing.exact_law(noisy, THIRDS)
    shuffled = scripted(ask_everyone, lambda p: p.public.permutation("order", 3)[p.ids])
    law = testing.exact_law(scenario(shuffled, 3, scheduler="public-coins"), {0.5: 1})
    assert list(law.values()) == [Fraction(1, math.factorial(3))] * 6


def test_exact_law_refuses_a_large_run():
    with pytest.raises(sim.InputError, match="at most 1,000,000 paths"):
        testing.exact_law(scenario(Median(), 1000), THIRDS)
