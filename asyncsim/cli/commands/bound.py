"""`asyncsim bound`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from asyncsim._base.files import check_outputs
from asyncsim.cli import options, output, parsing
from asyncsim.errors import InputError

if TYPE_CHECKING:
    from asyncsim.lower_bounds import Ball, Bound, Laws, UpperBound

_MEANING = (
    "Every protocol, interactive or not, has at least this risk on some {law} of the {kind}.\n"
    "It bounds the worst case over the {kind}, not the risk on one {law}: that can be lower."
)


def command(
    *,
    players: options.PlayerCount,
    bits: options.BitCount,
    wavelet: Annotated[str, Option(metavar="W", help="The wavelet that defines the norm.")] = "db3",
    p: Annotated[float, Option("--p", metavar="P", help="Besov index, from 1 to inf.")] = 2.0,
    q: Annotated[float, Option("--q", metavar="Q", help="Second index, likewise.")] = math.inf,
    s: Annotated[float, Option("--s", metavar="S", help="Smoothness.")] = 1.5,
    r: Annotated[float, Option("--r", metavar="R", help="The loss is ∫|error|^r.")] = 2.0,
    radius: Annotated[float, Option(metavar="R", help="The norm of the wavelet details.")] = 1.0,
    baseline: Annotated[
        str, Option(metavar="B", help="periodic, or smooth for the basis of the whole line.")
    ] = "periodic",
    symbols: Annotated[
        int | None,
        Option(
            parser=parsing.count, metavar="K", help="In place of a ball: every law on K symbols."
        ),
    ] = None,
    mean_within: Annotated[
        float | None, Option(metavar="B", help="In place of a ball: a normal mean within ±B.")
    ] = None,
    deviation: Annotated[float, Option(metavar="D", help="That normal law's deviation.")] = 1.0,
    dimension: Annotated[int, Option(metavar="D", help="That mean's coordinates.")] = 1,
    epsilon: Annotated[
        float | None, Option(metavar="E", help="Bound only protocols whose players are ε-private.")
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw a ball's rate map, or else the bounds: PNG, SVG or PDF."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the worst-case risk that no protocol can beat, and how near a built-in comes."""
    from asyncsim.lower_bounds import Ball, DiscreteLaws, GaussianMeans, lower_bound, upper_bound

    check_outputs([plot], [])
    ball = Ball(s, p=p, q=q, radius=radius, wavelet=wavelet, baseline=baseline)
    if (symbols is not None) + (mean_within is not None) + (ball != Ball(1.5)) > 1:
        raise InputError("give only one of --symbols, --mean-within and the options of a ball")
    laws: Laws = ball if symbols is None else DiscreteLaws(symbols)
    if mean_within is not None:
        laws = GaussianMeans(mean_within, deviation, dimension)
    elif (deviation, dimension) != (1, 1):
        raise InputError("--deviation and --dimension describe a normal law: add --mean-within")
    found = lower_bound(laws, players, bits, r, epsilon)
    upper = upper_bound(laws, players, bits) if r == 2 and epsilon is None else None
    if plot is not None:
        from asyncsim import plots

        if laws is ball:
            plots.plot_rate_map(s, p, r, plot, players=players, bits=bits)
        else:
            plots.plot_bounds(laws, players, bits, plot, epsilon=epsilon)
    # The paper's rates are those of the bit limit alone.
    rated = laws is ball and epsilon is None
    rate = _rate(ball, players, bits, r) if rated else None
    kind = "ball" if laws is ball else "class"
    meaning = _MEANING.format(kind=kind, law="density" if laws is ball else "law")
    if as_json:
        above = upper and {
            "upper_bound" if upper.proved else "asymptotic_risk": upper.value,
            "protocol": upper.protocol,
        }
        output.print_json(
            {
                "lower_bound": found.value,
                **(above or {}),
                "method": found.best.method,
                "bounds": {name: bound.describe() for name, bound in found.bounds.items()},
                "players": players,
                "bits": bits,
                "epsilon": epsilon,
                "r": r,
                kind: laws.describe(),
                "rate": rate,
                "meaning": meaning.replace("\n", " "),
            }
        )
        return
    loss = f"E∫|estimate - f|^{r:g}" if laws is ball else "the mean squared error"
    privacy = "" if epsilon is None else f", ε = {epsilon:g}"
    output.print_fields(
        [
            ("lower bound", f"{found.value:.4g} on {loss} ({found.best.method})"),
            *([_upper_in_words(upper, found.value)] if upper else []),
            (kind, str(laws)),
            ("players", f"{players:,}, ℓ = {bits}{privacy}"),
            *([("rate", _rate_in_words(rate))] if rated else []),
        ]
    )
    if laws is ball:
        print()
        header = ["method", "bound", "family", "level", "bumps", "active", "gamma", "height"]
        output.print_table(header, map(_row, found.bounds.values()), align="lrl")
    print(f"\n{meaning}")
    if upper and upper.proved:
        print(
            f"{upper.protocol} asks once, so interaction can gain at most the ratio of the bounds."
        )


def _upper_in_words(upper: "UpperBound", lower: float) -> tuple[str, str]:
    ratio = f", {upper.value / lower:.3g} times the lower bound" if lower else ""
    if upper.proved:
        return "upper bound", f"{upper.value:.4g} ({upper.protocol}){ratio}"
    return "best built-in", f"tends to {upper.value:.4g} ({upper.protocol}){ratio}"


def _rate(ball: "Ball", players: int, bits: int, r: float) -> dict[str, Any] | None:
    from dataclasses import asdict

    from asyncsim.lower_bounds import has_rate, rate

    if not has_rate(ball.s, ball.p, r):
        return None
    found = rate(ball.s, ball.p, r)
    here = {"free_bits": found.free_bits(players), "exponent": found.exponent(players, bits)}
    return asdict(found) | here


def _rate_in_words(rate: dict[str, Any] | None) -> str:
    if rate is None:
        return "none known: r is past the first elbow and s is below 1/p"
    return (
        "{regime} regime: (n·2^ℓ)^-{limited:.3g} up to ℓ = {free_bits:.1f}, then n^-{unlimited:.3g}"
    ).format(**rate)


def _row(bound: "Bound") -> list[str]:
    from asyncsim.lower_bounds import ManyLevels

    if (family := bound.family) is None:
        return [bound.method, "-", bound.note, *[""] * 5]
    if isinstance(family, ManyLevels):
        count = f"{sum(layer.bumps for layer in family.layers):,}"
        middle = [f"{family.layers[0].level}-{family.layers[-1].level}", count, count, "-"]
    else:
        counts = family.level, family.bumps, family.active
        middle = [*(f"{count:,}" for count in counts), f"{family.gamma:.3g}"]
    return [bound.method, f"{bound.value:.4g}", family.kind, *middle, f"{family.height:.3g}"]
