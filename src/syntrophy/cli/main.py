"""The ``syntrophy`` command."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Group, MissingArgumentError, Parameter

from syntrophy._version import __version__
from syntrophy.cli.commands import (
    analyze,
    bootstrap,
    compare,
    convert,
    demo,
    evaluate,
    export,
    fit,
    inspect,
    methods,
    plot,
    run,
    sensitivity,
    simulate,
)
from syntrophy.cli.terminal import say
from syntrophy.core.errors import InputError

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141

app = App(
    name="syntrophy",
    help=(
        "Construct, analyse and compare association networks of microbiome studies.\n\n"
        'To see it work, type "syntrophy demo".'
    ),
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative_iterable=(), json_list=False, json_dict=False),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_none",
)

COMMANDS: dict[str, list[Callable[..., object]]] = {
    "Networks": [
        fit.fit,
        compare.compare,
        bootstrap.bootstrap,
        sensitivity.sensitivity,
        analyze.analyze,
        run.run,
    ],
    "Files": [inspect.inspect, convert.convert, export.export, plot.plot],
    "Methods": [methods.methods, simulate.simulate, evaluate.evaluate, demo.demo],
}
for title, commands in COMMANDS.items():
    group = Group(title, sort_key=list(COMMANDS).index(title))
    for place, command in enumerate(commands):
        app.command(command, group=group, sort_key=place)
app["--help"].group = app["--version"].group = Group("Help", sort_key=len(COMMANDS))


def main(words: Sequence[str] | None = None) -> NoReturn:
    """Run a command line, and exit with its status."""
    if words is None:  # the process is ours
        # The collector would go through the libraries' objects again and again, and once more at
        # exit: a fifth of a short command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    sys.exit(status_of(sys.argv[1:] if words is None else words))


def status_of(words: Sequence[str]) -> int:
    """Run a command line. What the user can mend is one message, never a traceback."""
    try:
        # A command may return another command line to run, as "run" and "demo" do.
        while words := app(list(words), result_action="return_value"):
            pass
    except InputError as error:
        return _fail(str(error))
    except CycloptsError as error:
        known = words and words[0] in app
        absent = error.argument if isinstance(error, MissingArgumentError) else None
        problem = f"Give {' or '.join(absent.names)}." if absent and not absent.tokens else error
        return _fail(f"{problem}\nSee: syntrophy {words[0] + ' ' if known else ''}--help")
    except MemoryError:
        return _fail("Out of memory. Keep fewer features, as with --set filter.top=2000.")
    except KeyboardInterrupt:
        say("Stopped.", to=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as in "syntrophy methods | head"; Python flushes again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:  # such as a full disk while progress is saved
        place = f": {error.filename}" if error.filename else ""
        return _fail(f"{error.strerror or error}{place}. Mend that, and run the command again.")
    return 0


def _fail(message: str) -> int:
    say(f"Error: {message}", to=sys.stderr)
    return BAD_INPUT
