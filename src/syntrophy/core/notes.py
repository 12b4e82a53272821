"""Whatever is guessed, dropped or assumed becomes a note on the study or the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collector: ContextVar[tuple[list[str], str] | None] = ContextVar("notes", default=None)


def note(text: str) -> None:
    """Tell the user something in whole sentences. Inside a replicate this does nothing."""
    if (collector := _collector.get()) is not None:
        notes, prefix = collector
        if prefix + text not in notes:
            notes.append(prefix + text)


def notes_are_kept() -> bool:
    """Whether a note would reach anyone, and so is worth working out."""
    return _collector.get() is not None


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Provide a list that receives the notes made inside the block."""
    notes: list[str] = []
    with _noting_to((notes, "")):
        yield notes


@contextmanager
def notes_about(subject: str | None) -> Iterator[None]:
    """Start the notes made inside the block with the table or group that they concern."""
    collector = _collector.get()
    if collector is not None and subject is not None:
        collector = (collector[0], f"{collector[1]}{subject}: ")
    with _noting_to(collector):
        yield


@contextmanager
def _noting_to(collector: tuple[list[str], str] | None) -> Iterator[None]:
    token = _collector.set(collector)
    try:
        yield
    finally:
        _collector.reset(token)
