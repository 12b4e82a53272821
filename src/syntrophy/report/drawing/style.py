"""The look that all figures share: a journal's page width, small type, little ink."""

import io
import math
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from typing_extensions import override

from syntrophy.report import palette

PAGE = 7.1  # inches: 180 mm, two columns
SMALL, NORMAL, LARGE = 6.0, 7.0, 8.5
DASH = (0, (2.6, 1.6))
MARKERS = "os^DvP"  # in the order of the palette's shapes
_FONTS = ("Arial", "Helvetica", "Liberation Sans", "Arimo", "Nimbus Sans")
# Text stays text in SVG and PDF, and the same figure gives the same bytes.
_SAVING: dict[Any, Any] = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "syntrophy"}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Plate(Figure):
    """A figure that shows in a notebook without pyplot, and saves at print quality."""

    def __init__(self, width: float, height: float, **options: Any) -> None:
        super().__init__((width, height), dpi=144, facecolor="white", **options)
        FigureCanvasAgg(self)

    @override
    def savefig(self, fname: Any, **options: Any) -> None:
        with styled():
            super().savefig(fname, **{"dpi": 300, **options})

    def as_bytes(self, suffix: str, dpi: int = 300) -> bytes:
        """Return the contents of an "svg", "pdf" or "png" file."""
        file = io.BytesIO()
        self.savefig(file, format=suffix, dpi=dpi, metadata=_UNDATED.get(suffix))
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.as_bytes("png", 130)


def styled() -> AbstractContextManager[None]:
    """Apply the look inside the block, leaving the user's own settings as they were."""
    return mpl.rc_context(_SAVING | _look())


def grid(count: int, columns: int, width: float, height: float) -> tuple[Plate, list[Axes]]:
    """Return a figure of ``count`` axes in rows, each ``width`` by ``height`` inches at most."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Plate(min(PAGE, width * columns), height * rows, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def round_ticks(most: int, *, whole: bool = False) -> MaxNLocator:
    """Return ticks at steps of 1, 2 or 5."""
    return MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole)


def marker(number: int) -> str:
    """Return the marker of a group, a table or a method."""
    return MARKERS[number % len(MARKERS)]


def italicise(labels: Iterable[Text], italic: Iterable[bool]) -> None:
    """Set the names of genera and species in italics."""
    for label, is_taxon in zip(labels, italic, strict=True):
        label.set_fontstyle("italic" if is_taxon else "normal")


@cache
def _look() -> dict[Any, Any]:
    installed = set(font_manager.get_font_names())
    return {
        "font.family": [*[name for name in _FONTS if name in installed][:1], "DejaVu Sans"],
        "font.size": NORMAL,
        "text.parse_math": False,  # a taxon may be called $x_1$
        "text.usetex": False,
        "text.hinting": "no_hinting",  # so that a label is as wide at any resolution
        "axes.titlesize": NORMAL + 0.5,
        "axes.titleweight": "bold",
        "axes.titlelocation": "left",
        "axes.labelsize": NORMAL,
        "axes.linewidth": 0.5,
        "axes.edgecolor": palette.MUTED,
        "axes.facecolor": "white",
        "axes.grid": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "lines.linewidth": 1.1,
        "lines.scale_dashes": False,
        "lines.markersize": 3.5,
        "legend.frameon": False,
        "legend.fontsize": NORMAL,
        "figure.constrained_layout.h_pad": 0.07,
        "figure.constrained_layout.w_pad": 0.07,
        **dict.fromkeys(["text.color", "axes.labelcolor"], palette.INK),
        **{
            f"{axis}tick.{name}": value
            for axis in "xy"
            for name, value in {
                "color": palette.MUTED,
                "labelcolor": palette.INK,
                "labelsize": SMALL + 0.5,
                "major.size": 2.5,
                "major.width": 0.5,
                "minor.size": 1.5,
                "minor.width": 0.4,
            }.items()
        },
    }
