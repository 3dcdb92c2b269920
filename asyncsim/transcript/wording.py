"""A transcript's summary as labelled lines and tables, for the terminal and the report alike."""

from typing import Any

from asyncsim._base.text import TextTable, brief, counted, span

Fields = list[tuple[str, str]]
_FAULTS = "{lost:,} lost, {late:,} late, {flipped:,} flipped ({flipped_bits:,} bits)"
_ROWS = {"used": "rows used", "missing": "missing", "clipped": "clipped"} | {
    "rows": "rows",
    "empty_rows": "with no message",
    "other_lines": "blank or title lines",
}
"""The counts that describe a column of data, and then those of a device log."""
_AIMS = {
    "l2": "the density",
    "wasserstein": "the distribution function",
    "quantiles": "the quantiles, tails included",
}


def describe_run(summary: dict[str, Any], settings: str) -> Fields:
    """From a header's description, with `waves`, `faults` and `digest`."""
    source, domain, faults = summary["source"], summary["domain"], summary["faults"]
    unlimited = summary.get("unlimited")
    name = str(source.get("name", "unknown"))
    rows = {key: source[key] for key in _ROWS if isinstance(source.get(key), int)}
    if counts := [f"{n:,} {_ROWS[key]}" for key, n in rows.items() if n or "used" in rows]:
        name += f": {', '.join(counts)}"
    fields = [("protocol", summary["protocol"]), ("settings", settings)]
    options = summary.get("settings", summary["options"]) if summary["built_in"] else {}
    if aim := _AIMS.get(str(options.get("loss"))):
        chosen = options.get("quantiles")
        fields.append(("aimed at", f"the quantiles {brief(chosen)}" if chosen else aim))
    fields.append(("source", name))
    if domain["kind"] == "interval":
        own = " (the data's own)" * bool("used" in rows and source.get("own_range"))
        fields.append(("range", range_text(domain) + own))
    elif domain["kind"] == "box":
        axes = domain["axes"]
        more = [f"and {len(axes) - 4:,} more"] * (len(axes) > 4)
        fields.append(("ranges", "; ".join([*map(range_text, axes[:4]), *more])))
    elif domain["kind"] == "space":
        fields.append(("dimension", f"{domain['dimension']:,}"))
    elif domain["kind"] == "alphabet":
        fields.append(("alphabet", counted(domain["size"], "symbol")))
    budget = f"up to {counted(summary['bits'], 'bit')} each"
    held = f" with {summary['samples']:,} samples each" if "samples" in summary else ""
    fields += [
        ("players", f"{summary['players']:,}{held}, {'no bit limit' if unlimited else budget}"),
        ("model", f"{summary['scheduler']}, {counted(summary['waves'], 'wave')}"),
    ]
    if summary.get("epsilon") is not None:
        fields.append(("privacy", f"ε = {summary['epsilon']:g} for each player"))
    if channel := [f"{key}={brief(value)}" for key, value in summary["channel"].items() if value]:
        fields.append(("channel", ", ".join(channel)))
    fields.append(("faults", _FAULTS.format(**faults) if any(faults.values()) else "none"))
    last = [key for key in ("engine", "seed", "digest") if summary.get(key) is not None]
    return fields + [(key, str(summary[key])) for key in last]


def range_text(interval: dict[str, Any]) -> str:
    """A described interval, with its scale."""
    knee = f" with its knee at {interval['knee']:.12g}" if "knee" in interval else ""
    return (
        span(interval["low"], interval["high"], 12) + ", log scale" * bool(interval["log"]) + knee
    )


def describe_bits(summary: dict[str, Any]) -> Fields:
    """From the output of `summarise`."""
    messages, bits, spent = summary["messages"], summary["bit_count"], summary["bits_per_player"]
    players = ", ".join(f"{count:,} sent {counted(total, 'bit')}" for total, count in spent.items())
    if len(spent) > 4:
        players = f"{min(spent)} to {max(spent)} bits, {bits / summary['players']:.3g} on average"
    fields = [("sent", f"{counted(messages, 'message')}, {counted(bits, 'bit')}")]
    fields.append(("by player", players))
    if messages:
        entropy, width = summary["entropy"], bits / messages
        text = f"{entropy:.3f} of {width:.3g} bits a message ({entropy / width:.0%})"
        sampled = f", from a sample of {summary['read']:,}" * (summary["read"] < messages)
        fields.append(("entropy", text + sampled))
    if summary["time"] is not None:
        fields.append(("virtual time", f"{summary['time']:.6g}"))
    if versions := summary["versions"]:
        fields.append(("saved by", ", ".join(f"{key} {value}" for key, value in versions.items())))
    return fields


def wave_table(summary: dict[str, Any]) -> TextTable:
    """A row for each wave, or run of waves."""
    rows = summary["by_wave"]
    names = [" to ".join(dict.fromkeys([f"{row['first']:,}", f"{row['last']:,}"])) for row in rows]
    return _table("wave", names, rows, summary)


def group_table(summary: dict[str, Any]) -> TextTable:
    """A row for each group of players that the protocol names."""
    rows = summary["by_group"]
    table = _table("group", [row["name"] for row in rows], rows, summary)
    if more := summary["groups"] - len(rows):
        table.append([f"and {more:,} more", *[""] * (len(table[0]) - 1)])
    return table


def _table(title: str, names: list[str], rows: list[Any], summary: dict[str, Any]) -> TextTable:
    kinds = [kind for kind in ("lost", "late", "flipped") if summary["faults"][kind]]
    timed = any(row.get("time") is not None for row in rows)
    table = [[title, "messages", "bits", "entropy", *kinds, *["time"] * timed]]
    for name, row in zip(names, rows, strict=True):
        # A tilde marks a figure that comes from a sample.
        about, scale = "~" * (row["read"] < row["messages"]), row["messages"] / max(1, row["read"])
        cells = [name, f"{row['messages']:,}", f"{row['bit_count']:,}"]
        cells.append(f"{about}{row['entropy']:.3f}")
        cells += [f"{about}{round(row['faults'][kind] * scale):,}" for kind in kinds]
        table.append([*cells, f"{row['time']:.4g}"] if timed else cells)
    return table
