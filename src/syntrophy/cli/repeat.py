"""Turn the record of a run back into the job that made it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import syntrophy as sy
from syntrophy.cli.terminal import say
from syntrophy.core.errors import InputError, listing


def recorded_job(file: Path, data: Sequence[Path]) -> dict[str, Any]:
    """Return what a run file would say, with each input found by its name and checksum."""
    from syntrophy.io.writing.manifest import MANIFEST, read_manifest

    file = file / MANIFEST if file.is_dir() else file
    record = read_manifest(file)
    if record.get("version") != sy.__version__:
        say(f"Note: version {record.get('version')} made {file}; this is {sy.__version__}.")
    folders = [folder.expanduser() for folder in data] or [Path(), file.resolve().parents[1]]
    try:
        return _job(record, folders)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error}).") from None


def _job(record: Mapping[str, Any], folders: Sequence[Path]) -> dict[str, Any]:
    options, inputs = dict(record.get("options", {})), record.get("inputs", {})
    options.pop("failed", None)  # an outcome, not a choice
    settings = dict(record.get("settings", {}))
    inputs = {name: source for name, source in inputs.items() if not name.startswith("setting ")}
    for name in sorted(record.get("inputs", {}).keys() - inputs.keys()):
        _, setting, *companion = name.split()
        beside = Path(settings[setting]).expanduser().parent
        found = _find(name, record["inputs"][name], [beside] if companion else [*folders, beside])
        settings |= {} if companion else {setting: str(found)}
    files = {name: _find(name, source, folders) for name, source in inputs.items()}
    job: dict[str, Any] = {"command": record["verb"], **options.pop("reading", {}), **options}
    if record["verb"] == "read_network":
        return job | {"command": "analyze", "tables": files["network"]}
    tables = {name: files.pop(name) for name in inputs if "samples" in inputs[name]}
    # A file that came without a name, or that holds several tables, names them itself.
    paths = list(dict.fromkeys(tables.values()))
    unnamed = list(tables) == ["taxa"] and inputs["taxa"]["scale"] in ("counts", "proportions")
    job["tables"] = paths if unnamed or len(paths) < len(tables) else tables
    for key in [key for key in files if key.startswith("taxonomy of ")]:
        job.setdefault("taxonomy", {})[key.removeprefix("taxonomy of ")] = files.pop(key)
    if job.get("analysis", {}).get("seed", -1) == record["seed"]:
        del job["analysis"]["seed"]
    if record["verb"] == "simulate":
        settings.pop("type")
        job["set"] = settings
    elif record["verb"] in ("sensitivity", "evaluate"):
        if "methods" not in job:
            raise InputError("This run was made in Python, and only Python can repeat it.")
    elif (preset := sy.presets().get(record["method"])) and preset.method.tag == settings["type"]:
        settings.pop("type")
        job |= {"method": preset.name, "set": settings}
    else:
        job["method"] = settings
    return job | files | {"seed": record["seed"]}


def _find(name: str, source: Mapping[str, Any], folders: Sequence[Path]) -> Path:
    from syntrophy.io.writing.manifest import checksum

    if "file" not in source:
        raise InputError(f"{name!r} was not read from a file, so only Python can repeat this run.")
    places = (folder / Path(source["file"]).name for folder in folders)
    candidates = [path for path in places if path.is_file()]
    for path in candidates:
        if checksum(path) == source["sha256"]:
            return path
    if candidates:
        raise InputError(
            f"{candidates[0]} is not the file that the run read: its checksum differs. Give the "
            "folder of the original with --data."
        )
    raise InputError(
        f"The run read {source['file']}, which is not in {listing(map(Path.absolute, folders))}. "
        "Give its folder with --data."
    )
