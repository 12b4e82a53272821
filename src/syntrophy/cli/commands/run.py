"""The command ``run``: a run file, or the record of an earlier run, becomes a command line."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from syntrophy.cli.options import OUTPUT, Memory, Words
from syntrophy.cli.terminal import command_line, say
from syntrophy.core.errors import InputError, unknown

_COMMANDS = ("fit", "compare", "bootstrap", "sensitivity", "analyze", "evaluate", "simulate")
_PATHS = ("tables", "metadata", "taxonomy", "output")
_SETTINGS = ("set", "analysis", "grid", "scenario")


def run(
    file: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o", metavar="FOLDER", group=OUTPUT)] = None,
    data: Annotated[
        tuple[Path, ...], Parameter(metavar="FOLDER", consume_multiple=True, show_default=False)
    ] = (),
    workers: Annotated[int | None, Parameter(metavar="N")] = None,
    memory: Memory = None,
    figures: Annotated[Words, Parameter(metavar="FORMAT", group=OUTPUT)] = (),
    report: Annotated[bool | None, Parameter(group=OUTPUT)] = None,
) -> list[str]:
    """Run the analysis in a TOML file, or repeat the one that a run.json records.

    Parameters
    ----------
    file
        Its keys are "command", "tables" and that command's options. Paths start at its folder.
    output
        In place of the file's own.
    data
        Where the input files of a run.json are; by default here, or beside the result.
    workers
        Cores to use.
    figures
        Also write the figures in these formats: svg, pdf, png.
    report
        Write report.html.
    """
    file = file.expanduser()
    if file.is_dir() or file.suffix.lower() == ".json":
        from syntrophy.cli.repeat import recorded_job

        job = recorded_job(file, data)
    else:
        job = _read(file)
        job |= {key: _from(file.parent, job[key], key) for key in _PATHS if key in job}
    given = {
        "output": output,
        "workers": workers,
        "memory": memory,
        "figures": list(figures),
        "report": report,
    }
    job |= {key: value for key, value in given.items() if value not in (None, [])}
    if "output" not in job:
        raise InputError(f"{file} names no output folder. Give one with -o.")
    words = _words(job, file)
    if file.suffix.lower() == ".toml":
        say(f"Running: {command_line(words)}\n")
    return words


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{file} is not valid TOML: {error}. Put text in quotes, and a path with backslashes "
            "in single quotes."
        ) from None


def _from(folder: Path, paths: Any, key: str) -> Any:
    """Start each relative path at ``folder``."""
    if isinstance(paths, Mapping):
        return {name: _from(folder, path, key) for name, path in paths.items()}
    if isinstance(paths, list):
        return [_from(folder, path, key) for path in paths]
    if not isinstance(paths, str):
        raise InputError(f"{key!r} takes a path in quotes, not {paths!r}.")
    return folder / Path(paths).expanduser()


def _words(job: Mapping[str, Any], file: Path) -> list[str]:
    """Return the command line of a job, having checked it as the command would."""
    from cyclopts import CycloptsError

    from syntrophy.cli.main import app

    if "command" not in job:
        raise InputError(f'{file} names no command. Start it with a line like: command = "fit"')
    if (command := str(job["command"]).lower()) not in _COMMANDS:
        raise unknown("command", command, _COMMANDS, f"run files such as {file}")
    arguments = app[command].assemble_argument_collection(default_parameter=app.default_parameter)
    flags = [
        name
        for argument in arguments
        for name in argument.names
        if name.startswith("--") and not name.startswith("--no-")
    ]
    keys = ["command", "tables", *(flag[2:].replace("-", "_") for flag in flags)]
    words = [command, *_texts("tables", job.get("tables", []))]
    for key, value in job.items():
        if key.replace("-", "_") not in keys:
            raise unknown("key", key, keys, str(file))
        if key not in ("command", "tables"):
            words += [f"--{key.replace('_', '-')}={text}" for text in _texts(key, value)]
    try:
        app.parse_args(words, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(f"{file}: {error}") from None
    return words


def _texts(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _texts(key, item) if key not in ("method", "methods") else [_text(item)]
    elif isinstance(value, Mapping) and key != "method":
        for name, item in value.items():
            yield f"{name}={json.dumps(item, default=str) if key in _SETTINGS else _text(item)}"
    else:
        yield _text(value)


def _text(value: Any) -> str:
    if isinstance(value, Path) and str(value).startswith("-"):
        return str(value.absolute())
    return json.dumps(value, default=str) if isinstance(value, Mapping) else str(value)
