"""All that the command prints. Users' text never acts as markup or as a terminal's escape."""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

# Control characters, those that reorder text, and the stand-ins for a file name's stray bytes.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST = 100
_COMPILING_ONCE = "Compiling for this machine: a one-off of some seconds."
_COMPILING_AGAIN = "Compiling. To do so only once, set NUMBA_CACHE_DIR to a folder you can write."


def say(text: str = "", *, to: TextIO | None = None) -> None:
    """Print text as it is, spelling out what the terminal would obey or cannot show."""
    to = to or sys.stdout
    text = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
    encoding = to.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=to, flush=True)


def section(title: str, items: Iterable[str]) -> None:
    """Print a titled list, unless it is empty."""
    if lines := [wrapped(item, "  - ") for item in items]:
        say("\n".join([title, *lines, ""]))


def wrapped(text: str, lead: str = "") -> str:
    """Hang text from ``lead``, breaking lines only on a terminal so that logs can be searched."""
    if not sys.stdout.isatty():
        return lead + text.replace("\n", " ")
    return textwrap.fill(
        text,
        min(shutil.get_terminal_size().columns, _WIDEST),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def command_line(words: Sequence[str]) -> str:
    """Return a command as it would be typed into this system's shell."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(["syntrophy", *words])


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Explain the wait, once, if numba does not find a kernel in its cache."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        silent = False

        def on_start(self, started: Any) -> None:
            if not self.silent:
                self.silent = True
                again = getattr(started.data["dispatcher"], "has_no_cache", False)
                say(_COMPILING_AGAIN if again else _COMPILING_ONCE, to=sys.stderr)

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
