"""What every picture shares: its look, its headings and its way into bytes.

The layout is arithmetic on pixels, because matplotlib's layout engines draw the figure twice.
"""

import io
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fitwell_service.plots.scales import Scale, Span

INK, MUTED, RULE = "#1b2430", "#5b6675", "#e6e9ee"
POINTS, CROWD, CURVE, FLAGGED = "#27384f", "#8794a8", "#0f8b8d", "#d9600f"

PIXELS_AN_INCH = 72  # so that a pixel is a point, which is matplotlib's unit and the SVG's
PNG_SCALE = 2
EDGE, LINE, LETTER = 16, 18, 6.6  # pixels: around the sheet, between lines, and of an average letter

_STYLE = {
    "font.size": 11.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": "#aab2bf",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.size": 3,
    "ytick.major.size": 3,
    "svg.fonttype": "none",
    "svg.hashsalt": "fitwell",  # or the ids in an SVG are random
    "agg.path.chunksize": 2000,
}
# The defaults too, so that a matplotlibrc on the machine changes nothing.
_SETTINGS: Any = {name: matplotlib.rcParamsDefault[name] for name in matplotlib.rcParamsDefault if name != "backend"}
_SETTINGS |= _STYLE


class Dimension(NamedTuple):
    label: str
    scale: Scale
    limits: Span


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", UserWarning)  # of letters that the font lacks
        yield


def legible(text: str, room: float) -> str:
    """One line that fits in `room` pixels, without the characters that XML forbids."""
    most = int(room / LETTER)
    text = text if len(text) <= most else text[: most - 1] + "…"
    return "".join(" " if unicodedata.category(letter) in ("Cc", "Cs", "Cn") else letter for letter in text)


class Sheet:
    """A figure that is filled from the top: headings first, and then the axes in the room that is left."""

    def __init__(self, width: int) -> None:
        self.width, self.height = width, round(230 + 0.38 * width)
        self.figure = Figure((self.width / PIXELS_AN_INCH, self.height / PIXELS_AN_INCH), PIXELS_AN_INCH)
        self._top, self._key_end = self.height - EDGE, float(EDGE)

    def title(self, text: str) -> None:
        self._write(EDGE, self._top - 13, legible(text, (self.width - 2 * EDGE) / 1.45), size=15, weight="bold")
        self._top -= LINE + 4

    def note(self, text: str, colour: str = MUTED) -> None:
        for line in textwrap.wrap(text, int((self.width - 2 * EDGE) / LETTER), max_lines=4):
            self._write(EDGE, self._top - 11, legible(line, self.width), color=colour)
            self._top -= LINE

    def key(self, label: str, **style: Any) -> None:
        """Add an entry to the legend, which runs along under the notes."""
        length = 24 + LETTER * len(label)
        if self._key_end == EDGE or self._key_end + length > self.width - EDGE:
            self._top -= LINE + (4 if self._key_end == EDGE else 0)
            self._key_end = EDGE
        left, middle = self._key_end, self._top + 9
        x = np.array([left + 8] if "marker" in style else [left, left + 16])
        self.figure.add_artist(Line2D(x / self.width, np.full(len(x), middle / self.height), **style))
        self._write(left + 22, middle - 4, label, color=MUTED)
        self._key_end += length + 10

    def axes(self, x: Dimension, y: Dimension) -> Axes:
        left, bottom, right, top = 62 + EDGE, 38 + EDGE, self.width - EDGE - 4, self._top - 18
        axes = self.figure.add_axes(self._box(left, bottom, right, top), xlim=x.limits, ylim=y.limits)
        x.scale.mark(axes.xaxis, x.limits, min((right - left) // 75 + 1, 10))
        y.scale.mark(axes.yaxis, y.limits, min((top - bottom) // 38 + 1, 9))
        # A set position spares matplotlib measuring every tick label.
        axes.set_title("", y=1)
        axes.xaxis.set_label_coords(0, 0)
        axes.yaxis.set_label_coords(0, 0)
        self._write((left + right) / 2, EDGE - 2, legible(x.label, (right - left) * 0.7), ha="center")
        self._write(EDGE, (bottom + top) / 2, legible(y.label, top - bottom), va="center", rotation=90)
        return axes

    def space(self, dimensions: Sequence[Dimension]) -> Any:
        """Axes in three dimensions."""
        box = self._box(0, EDGE, self.width - 2 * EDGE, self._top + 12)
        axes: Any = self.figure.add_axes(box, projection="3d", computed_zorder=False, facecolor="none")
        axes.set(**{f"{name}lim": dimension.limits for name, dimension in zip("xyz", dimensions, strict=True)})
        axes.set_box_aspect((4, 4, 2.7), zoom=1.1 if self.width > 500 else 0.78)
        for axis, dimension in zip((axes.xaxis, axes.yaxis, axes.zaxis), dimensions, strict=True):
            dimension.scale.mark(axis, dimension.limits, 5)
            axis.set_label_text(legible(dimension.label, self.height / 2.6))
            axis.set_pane_color("#f8f9fb")
            axis.labelpad = 8
        return axes

    def save(self, kind: str) -> bytes:
        content = io.BytesIO()
        if kind == "png":
            self.figure.savefig(content, format=kind, dpi=PNG_SCALE * PIXELS_AN_INCH, metadata={"Software": None})
        else:
            self.figure.savefig(content, format=kind, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return content.getvalue()

    def _box(self, left: float, bottom: float, right: float, top: float) -> tuple[float, float, float, float]:
        return left / self.width, bottom / self.height, (right - left) / self.width, (top - bottom) / self.height

    def _write(self, x: float, y: float, text: str, **style: Any) -> None:
        self.figure.text(x / self.width, y / self.height, text, **style)
