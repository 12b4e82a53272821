"""Charts of how far a result can be trusted: tuning paths, testability, permutation nulls."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from syntrophy.core.comparison import OVERALL
from syntrophy.core.errors import unknown
from syntrophy.core.network import Network
from syntrophy.measures.testability import class_counts, reach
from syntrophy.report import palette
from syntrophy.report.blocks import bins_for
from syntrophy.report.drawing.charts import by_group
from syntrophy.report.drawing.legend import dot
from syntrophy.report.drawing.style import PAGE, SMALL, Plate, grid, marker, round_ticks
from syntrophy.report.wording import flattened, group_title, heading, number
from syntrophy.topology.layout import edge_ends

_BY_SIGN = palette.NEGATIVE, palette.ACCENT
_OUT_OF_REACH = "#fbe9d9"


def path(result: Network, criterion: str, /) -> Plate:
    """Draw the criterion that chose the penalty, from the sparsest graph to the densest tried."""
    figure, (axes,) = grid(1, 1, 3.5, 2.6)
    keys: list[tuple[Any, str]] = []
    for k, (title, one) in enumerate(by_group(result).items()):
        steps, color = one.details["path"], palette.group_line(k)
        (line,) = axes.plot(steps["penalty"], steps[criterion], "-" + marker(k), color=color)
        chosen = steps[steps["chosen"]]
        axes.plot(chosen["penalty"], chosen[criterion], "o", ms=8, mfc="none", mec=palette.INK)
        keys += [(line, title)] if title else []
    keys.append((dot("none", 7, markeredgewidth=1, markeredgecolor=palette.INK), "Chosen"))
    limit = dict(flattened(result.run.settings)).get("penalty.threshold")
    if criterion == "instability" and limit is not None:
        keys.append((axes.axhline(limit, color=palette.MUTED, lw=0.6, ls="--"), "Threshold"))
    axes.set(xscale="log", xlabel="Penalty (graphs grow denser to the right)")
    axes.set_ylabel(criterion.upper() if criterion.endswith("ic") else heading(criterion))
    axes.invert_xaxis()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(*zip(*keys, strict=True), loc="outside upper center", ncols=min(len(keys), 3))
    return figure


def testability(result: Network, /) -> Plate:
    """Draw which pairs of prevalences leave a negative association out of reach, and the edges."""
    panels = by_group(result)
    figure, cells = grid(len(panels), 3, 3.4, 3.4 if len(panels) < 3 else 2.6)
    for axes, (title, one) in zip(cells, panels.items(), strict=True):
        prevalence, n = one.nodes["prevalence"].to_numpy(), _sample_size(one)
        shares = np.linspace(0, 1, 801)
        testable = reach(shares[:, None] * n, shares * n, n).negative
        border = np.where(testable.any(axis=1), shares[testable.argmax(axis=1)], 1)
        axes.fill_between(shares, 0, np.minimum(border, shares), color=_OUT_OF_REACH, lw=0)
        axes.plot([0, 1], [0, 1], color=palette.RULE, lw=0.5)
        ends = np.sort(prevalence[np.column_stack(edge_ends(one.nodes, one.edges))], axis=1)
        negative = one.edges["estimate"].to_numpy() < 0
        for own, color, shape in [
            (~negative, palette.POSITIVE, "o"),
            (negative, palette.NEGATIVE, "v"),
        ]:
            style: Any = {"mew": 0, "alpha": 0.75, "clip_on": False, "rasterized": len(ends) > 5000}
            axes.plot(
                ends[own, 1], ends[own, 0], shape, ms=3, color=color, in_layout=False, **style
            )
        counts = class_counts(np.round(prevalence * n).astype(np.int64), n)
        share = counts[0] / max(counts.sum(), 1)
        text = f"{n:,} samples\n{share:.0%} of pairs\nfully testable"
        axes.text(0.04, 0.98, text, va="top", in_layout=False)
        axes.set(title=title, xlim=(0, 1), ylim=(0, 1), aspect="equal")
        axes.set(xlabel="Prevalence of the commoner", ylabel="Prevalence of the rarer")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    figure.legend(
        [dot(palette.POSITIVE, 4), dot(palette.NEGATIVE, 4, "v"), Patch(color=_OUT_OF_REACH)],
        ["Positive edge", "Negative edge", "Too rare to test for a negative correlation"],
        loc="outside lower center",
        ncols=3 if len(panels) > 1 else 2,
        handlelength=1.2,
    )
    return figure


def nulls(tests: Sequence[Mapping[str, Any]], /, *, contrast: str | None = None) -> Plate:
    """Draw each global test's statistic among those of the permutations."""
    contrasts = list(dict.fromkeys(test["contrast"] for test in tests))
    if contrast is None:
        contrast = OVERALL if OVERALL in contrasts else contrasts[0]
    elif contrast not in contrasts:
        raise unknown("contrast", contrast, contrasts)
    tests = [test for test in tests if test["contrast"] == contrast]
    figure, cells = grid(
        len(tests), 3 if len(tests) in (5, 6, 9) else 4, 2.4, 1.35 if len(tests) > 4 else 1.8
    )
    for axes, test in zip(cells, tests, strict=True):
        bins = bins_for(test["values"], test["statistic"]).tolist()
        axes.hist(test["values"], bins, color=palette.OTHER, rwidth=0.9)
        axes.axvline(test["statistic"], ymax=0.78, color=palette.NEGATIVE)
        axes.set(title=heading(test["property"]), yticks=[], ylim=(0, 1.3 * axes.get_ylim()[1]))
        verdict = f"p = {number(test['p_value'], 2)}, q = {number(test['q_value'], 2)}"
        axes.text(0, 1, verdict, transform=axes.transAxes, va="top", size=SMALL + 0.5)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(round_ticks(3))
        axes.xaxis.set_major_formatter("{x:g}")
    figure.legend(
        [Patch(color=palette.OTHER), Line2D([], [], color=palette.NEGATIVE)],
        [
            "Test statistic with groups shuffled",
            f"Observed ({'all groups' if contrast == OVERALL else contrast})",
        ],
        loc="outside lower center",
        ncols=2,
    )
    return figure


def intervals(result: Network, names: pd.DataFrame, /, *, top: int = 30) -> Plate:
    """Draw the strongest edges with their intervals, and how often each was selected again."""
    edges = result.edges.iloc[np.argsort(-result.edges["estimate"].abs(), kind="stable")[:top]]
    edges = edges.sort_values("estimate", kind="stable")
    source, target = (names["name"].to_numpy()[end] for end in edge_ends(names, edges))
    rows, colors = np.arange(len(edges)), np.where(edges["estimate"] < 0, *_BY_SIGN)
    figure = Plate(PAGE, 0.14 * len(rows) + 0.7, layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[2.4, 1])
    left.axvline(0, color=palette.RULE, lw=0.6)
    left.hlines(rows, edges["estimate_low"], edges["estimate_high"], color=list(colors), lw=0.9)
    left.scatter(edges["estimate"], rows, 12, colors, lw=0)
    pairs = source + "  and  " + target
    if result.groups:
        pairs += [f"  ({group_title(result.run, name)})" for name in edges["group"]]
    left.set_yticks(rows, pairs)
    left.set_xlabel(f"Estimate, with its {result.run.options['level']:.0%} interval")
    right.barh(rows, edges["selection_frequency"], 0.6, color=palette.OTHER)
    right.set(xlabel="Selected in half-samples", xlim=(0, 1), ylim=(-0.7, len(rows) - 0.3))
    right.xaxis.set_major_formatter(PercentFormatter(1))
    for axes in (left, right):
        axes.tick_params(axis="y", length=0)
    return figure


def _sample_size(network: Network) -> int:
    """Return n from the edges, or without any, as the prevalences' common denominator."""
    if len(network.edges):
        return int(network.edges["n"].max())
    shares = network.nodes["prevalence"].unique()
    return math.lcm(*(Fraction(share).limit_denominator().denominator for share in shares))
