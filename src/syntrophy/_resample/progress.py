"""A progress bar with the time left, shown on a terminal once a job proves slow."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS, _REFRESH_SECONDS = 0.5, 0.2


@contextmanager
def progress(label: str | None, total: int) -> Iterator[Callable[[], None]]:
    """Provide a function to call after each of ``total`` steps."""
    if label is None or sys.stderr is None or not sys.stderr.isatty():
        yield lambda: None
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
