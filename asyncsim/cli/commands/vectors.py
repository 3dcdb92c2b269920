"""`asyncsim vectors`."""

import dataclasses
from typing import Annotated

from typer import Option

from asyncsim.cli import options, output, parsing, transcripts


def command(
    devices: transcripts.Devices,
    count: Annotated[int, Option(parser=parsing.count, metavar="K", help="How many.")] = 16,
    as_json: options.AsJson = False,
) -> None:
    """Print test vectors of a noninteractive protocol's encoder, for firmware to match."""
    from asyncsim._base import json_data
    from asyncsim._base.text import brief
    from asyncsim.replaying.deployment import Deployment
    from asyncsim.replaying.vectors import vectors_of

    with output.progress("encoding"):
        deployment = Deployment.of(**devices.arguments())
        vectors = vectors_of(deployment, count)
    name, settings = deployment.protocol.name, json_data.as_json(deployment.protocol.options())
    # Words go as text: many JSON readers round integers above 2^53.
    coins = [{key: f"0x{word:016X}" for key, word in vector.coins.items()} for vector in vectors]
    if as_json:
        rows = [dataclasses.asdict(v) | {"coins": c} for v, c in zip(vectors, coins, strict=True)]
        return output.print_json({"protocol": name, "settings": settings, "vectors": rows})
    output.print_fields([("protocol", name), ("settings", brief(settings))])
    print()
    names = list(dict.fromkeys(key for words in coins for key in words))
    on_interval = vectors[0].u is not None
    output.print_table(
        ["player", "value", *["u"] * on_interval, *(f"coin {key!r}" for key in names), "message"],
        [
            [v.player, v.value, *[f"0x{v.u or 0:08X}"] * on_interval]
            + [words.get(key, "") for key in names]
            + [v.message]
            for v, words in zip(vectors, coins, strict=True)
        ],
        align="r",
    )
