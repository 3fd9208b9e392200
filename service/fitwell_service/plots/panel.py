"""The area in which data is drawn, in the positions of two scales.

It stands in for matplotlib's Axes, which with their ticks take longer to build than all the rest of a picture.
"""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, BboxTransform, TransformedBbox
from numpy.typing import ArrayLike

from fitwell_core.arrays import Floats, Integers
from fitwell_service.plots.scales import Span


class Panel:
    def __init__(self, figure: Figure, box: Bbox, x: Span, y: Span) -> None:
        """`box` is in fractions of the figure."""
        self.x, self.y = x, y
        self.box = TransformedBbox(box, figure.transFigure)
        self._figure = figure
        self._transform = BboxTransform(Bbox.from_extents(x[0], y[0], x[1], y[1]), self.box)

    def plot(self, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        self._add(Line2D(x, y, transform=self._transform, **style))

    def fill_between(self, x: Floats, lower: Floats, upper: Floats, **style: Any) -> None:
        """With a gap wherever an edge is NaN."""
        below, above = np.column_stack([x, lower]), np.column_stack([x, upper])
        edges = np.flatnonzero(np.diff(np.isfinite(lower + upper), prepend=False, append=False)).reshape(-1, 2)
        outlines = [np.vstack([below[start:stop], above[start:stop][::-1]]) for start, stop in edges]
        self._add(PolyCollection(outlines, transform=self._transform, **style))

    def cover(self, image: Integers) -> None:
        self._add(BboxImage(self.box, data=image, interpolation="nearest", zorder=1))

    def _add(self, artist: Artist) -> None:
        artist.set_clip_box(self.box)
        self._figure.add_artist(artist)
