"""Making and saving figures, without pyplot's global state or a screen."""

import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, get_cachedir, rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from asyncsim._base.files import PathLike, atomic_write
from asyncsim._base.text import printable
from asyncsim.errors import AsyncsimWarning, InputError

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
MARKERS = "os^Dv<>PX*h"
FORMATS = ("png", "svg", "pdf")


class _Figure(Figure):
    def savefig(self, *args: Any, **kwargs: Any) -> None:
        """With one warning for the characters that no font has, where matplotlib gives many."""
        for text in self.findobj(Text):
            _lend_fonts(text)
        # Publishers refuse matplotlib's default, Type 3 fonts.
        true_type = rc_context({"pdf.fonttype": 42, "ps.fonttype": 42})
        with true_type, warnings.catch_warnings(record=True, action="always") as caught:
            super().savefig(*args, **kwargs)
        missing = ""
        for each in caught:
            if glyph := re.match(r"Glyph (\d+) .*missing from", str(each.message)):
                missing += chr(int(glyph[1]))
            else:
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        if missing:
            warnings.warn(
                f"no font has {''.join(dict.fromkeys(missing))[:20]}, so boxes are drawn instead: "
                f"install one that does, and delete the font list in {get_cachedir()}",
                AsyncsimWarning,
                stacklevel=2,
            )


def _lend_fonts(text: Text) -> None:
    """Let installed fonts draw the characters that the text's own lacks, which matplotlib does
    only for fonts that are named."""
    if text.get_text().isascii():
        return
    own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    lacking = {ord(each) for each in text.get_text() if each != "\n"} - own.get_charmap().keys()
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        # The font of last resort has a box for every character.
        if lacking and (font.style, font.weight) == ("normal", 400) and "Resort" not in font.name:
            with suppress(OSError, RuntimeError):
                if found := lacking & font_manager.get_font(font.fname).get_charmap().keys():
                    text.set_fontfamily([*text.get_fontfamily(), font.name])
                    lacking -= found


def new_figure(
    columns: int = 1,
    rows: int = 1,
    size: tuple[float, float] = (5.6, 3.8),
    ax: Any = None,
    needed: int = 1,
) -> tuple[Figure, list[Any]]:
    """A figure and a flat list of its axes, each `size` inches; or the caller's own, in `ax`.

    The caller may give as few as `needed`. The later panels are then drawn out of sight.
    """
    if ax is not None:
        given, panels = list(np.ravel(ax)), new_figure(columns, rows)[1]
        if not (needed <= len(given) <= len(panels) and all(isinstance(a, Axes) for a in given)):
            count = needed if needed == len(panels) else f"{needed} to {len(panels)}"
            raise InputError(f"ax must be {count} matplotlib Axes here, one for each panel")
        return given[0].figure.figure, given + panels[len(given) :]
    figure = _Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e8e8e8", linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, panels


def set_title(figure: Figure, ax: Any, text: str) -> None:
    """The figure's title, unless the figure is the caller's own."""
    if ax is None:
        figure.suptitle(text, fontsize=11)


def style(curve: int) -> dict[str, Any]:
    """The colour and marker of a panel's curve with this number, which print apart in grey too."""
    colour, marker = COLOURS[curve % len(COLOURS)], MARKERS[curve % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4}


def plain(text: object) -> str:
    """A user's text for a label: matplotlib would read dollar signs as mathematics."""
    return printable(text).replace("$", r"\$")


def plain_ticks(axis: Any) -> None:
    """Label a logarithmic axis as 0.2, 0.5, 1, as densely as its span leaves room for."""
    low, high = sorted(axis.get_view_interval())
    if high < 300 * low:
        steps = (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 4, 5, 7)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=99))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(ticker.NullFormatter())


def name_axes(figure: Figure, source: Mapping[str, Any]) -> Figure:
    """Name every axis of values, which a drawer calls x, after a described source's column."""
    name = source.get("name") if source.get("kind") == "data" else None
    for axes in [] if "names" in source else figure.axes:  # Several columns name their own.
        if axes.get_xlabel() == "x":
            axes.set_xlabel(plain(name or "value"))
        if axes.get_ylabel() == "value" and name:
            axes.set_ylabel(plain(name))
    return figure


def figure_format(path: PathLike) -> str:
    """The format that a file's name asks for."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(f"cannot draw to {path}: the name must end in .png, .svg or .pdf")
    return suffix


def save_figure(figure: Figure, path: PathLike | None) -> Figure:
    """Write the figure, whole or not at all, unless `path` is None."""
    if path is not None:
        # The figure may be the caller's own, which has no TrueType fonts by itself.
        with atomic_write(path) as file, rc_context({"pdf.fonttype": 42}):
            figure.savefig(file, format=figure_format(path), dpi=110)
    return figure
