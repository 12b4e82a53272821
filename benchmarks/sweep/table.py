"""Turn the sweep's measurements into a table, with the worst gap first."""

from collections.abc import Mapping

from benchmarks.sweep.jobs import BASE, Job
from benchmarks.sweep.measure import Figure

Row = Mapping[str, Figure]  # by column; the column of a peer is "peer " and its case's name

_RATIO = 2  # to the fastest peer
_PATIENCE = {"python large": 5, "command small": 5, "command large": 10, "cold": 30}  # seconds
_GROWTH = 100  # ten times the features are a hundred times the pairs
_HEAD = (
    "| Job | Python, s | Large | Growth | MB | Command, s | Large | Cold | Ratio to peer |\n"
    "|---|--:|--:|--:|--:|--:|--:|--:|---|"
)


def _seconds(row: Row, column: str) -> float:
    return row.get(column, {}).get("seconds", 0)


def _growth(row: Row) -> float:
    small = _seconds(row, "python small")
    return _seconds(row, "python large") / small if small else 0


def _ratio(figure: Figure) -> float:
    return figure["seconds"] / figure["ours"]


def _closest_peer(row: Row) -> Figure | None:
    return min((figure for figure in row.values() if "ours" in figure), key=_ratio, default=None)


def problems(row: Row) -> list[str]:
    """Return the errors of a row, and its disagreements with a peer."""
    found = []
    for column, figure in row.items():
        if "error" in figure:
            found.append(f"{column}: {figure['error']}")
        elif figure.get("agreed") is False:
            found.append(f"{column}: disagrees, {figure['how']}")
        elif column.startswith("peer ") and "stopped" in figure and "ours" not in figure:
            found.append(f"{column}: our side was stopped")
    return found


def gap(row: Row) -> float:
    """Return by how many times the row misses its worst aim; under 1, it meets them all."""
    if problems(row):
        return float("inf")
    gaps = [_seconds(row, column) / seconds for column, seconds in _PATIENCE.items()]
    if peer := _closest_peer(row):
        gaps.append(_RATIO / max(_ratio(peer), 1e-3))
    return max(*gaps, _growth(row) / _GROWTH)


def _number(value: float, figure: Figure) -> str:
    if "error" in figure:
        return "failed"
    text = f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2g}"
    return ">" * figure.get("stopped", False) + text if value else ""


def _line(job: Job, row: Row) -> str:
    def time(column: str) -> str:
        return _number(_seconds(row, column), row.get(column, {}))

    peer = _closest_peer(row)
    cells = [
        f"`{job.name.removeprefix('verb ')}`" + f" ({job.base})" * (job.base != BASE),
        time("python small"),
        time("python large"),
        _number(_growth(row), row.get("python large", {})),
        _number(max((f.get("mb", 0) for f in row.values() if "ours" not in f), default=0), {}),
        time("command small"),
        time("command large"),
        time("cold"),
        f"{_number(_ratio(peer), peer)} {peer['peer']}" if peer else "",
    ]
    return f"| {' | '.join(cells)} |"


def table(jobs: list[Job], rows: Mapping[str, Row]) -> str:
    """Return the jobs' figures in Markdown."""
    ordered = sorted(jobs, key=lambda job: -gap(rows[job.name]))
    return "\n".join([_HEAD, *(_line(job, rows[job.name]) for job in ordered)])
