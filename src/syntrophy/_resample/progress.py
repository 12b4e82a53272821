"""Tell the user how long a slow job has left: by a bar on a terminal, else by one line."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS, _REFRESH_SECONDS = 0.5, 0.2
_SETTLING_SECONDS = 3
LONG_SECONDS = 20


def announce(text: str) -> None:
    """Tell of a wait. This goes to standard error, unless the logger "syntrophy" is set up."""
    logging.getLogger("syntrophy").warning(text)


def duration(seconds: float) -> str:
    """Return a rough time in words."""
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{round(seconds / length):,} {unit}"
    return f"{max(5 * round(seconds / 5), 5)} seconds"


def _forecaster(label: str, total: int) -> Callable[[], None]:
    done, started, told = 0, 0.0, False

    def advance() -> None:
        nonlocal done, started, told
        done += 1
        if done <= 2:  # these may compile kernels, and run alone
            started = time.monotonic()
        elif not told and done > 4 and (spent := time.monotonic() - started) > _SETTLING_SECONDS:
            told = True
            if (left := spent / (done - 2) * (total - done)) > LONG_SECONDS:
                announce(f"{label}: about {duration(left)} left for all {total:,}.")

    return advance


@contextmanager
def progress(label: str | None, total: int) -> Iterator[Callable[[], None]]:
    """Provide a function to call after each of ``total`` steps."""
    if label is None or sys.stderr is None or not sys.stderr.isatty():
        yield (lambda: None) if label is None else _forecaster(label, total)
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left")
    # Refreshing by itself would take a thread, which would keep the workers from being forked.
    bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    job = bar.add_task(label, total=total)
    show_at = time.monotonic() + _QUIET_SECONDS

    def advance() -> None:
        nonlocal show_at
        bar.advance(job)
        if time.monotonic() > show_at:
            bar.start()
            bar.refresh()
            show_at = time.monotonic() + _REFRESH_SECONDS

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
