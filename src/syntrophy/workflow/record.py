"""The context that a verb runs in, and the record that it leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from syntrophy._resample.engine import available_cores
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.core.result import Run
from syntrophy.core.study import Study
from syntrophy.io.writing.manifest import checksum
from syntrophy.prepare.pipeline import PreparedMethod
from syntrophy.workflow.presets import Choice

DEFAULT_SEED = 0


def context_of(seed: int | None, workers: int | None) -> Context:
    """Return the context of a verb: a fixed seed and all cores, unless told otherwise."""
    if seed is not None and seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    return Context(DEFAULT_SEED if seed is None else int(seed), workers or available_cores())


def inputs_of(study: Study) -> dict[str, dict[str, Any]]:
    """Return the size of each table, and the name and checksum of each file."""
    inputs: dict[str, dict[str, Any]] = {
        name: {"samples": table.shape[0], "features": table.shape[1], "scale": table.scale}
        for name, table in study.tables.items()
    }
    for name, source in study.sources.items():
        inputs[name] = inputs.get(name, {}) | asdict(source)
    return inputs


def _side_files(method: PreparedMethod) -> dict[str, dict[str, Any]]:
    """Return the name and checksum of each file in the settings, and nothing for a DataFrame."""
    files: dict[str, dict[str, Any]] = {}
    for name, given in method.side_files().items():
        if isinstance(given, str | Path):
            path = Path(given).expanduser()
            files[f"setting {name}"] = {"file": path.name, "sha256": checksum(path)}
        elif given is not None:
            files[f"setting {name}"] = {}
    return files


def record(
    verb: str,
    study: Study,
    choice: Choice[PreparedMethod],
    context: Context,
    options: Mapping[str, Any],
    notes: Sequence[str],
) -> Run:
    """Describe a run of ``verb`` on the study as it was read."""
    method = choice.method
    used = [method.transform_for(name, table) for name, table in study.tables.items()]
    unused = [part for part in (method.transform, method.continuous) if part not in used]
    parts = [part for part in method.parts() if part not in unused]
    cited = [part.citation for part in parts if part.citation not in choice.citation]
    given = {**options, **asdict(study.design), "reading": dict(study.read_options) or None}
    return Run(
        verb=verb,
        method=choice.name,
        settings=method.describe(),
        options={name: value for name, value in given.items() if value is not None},
        seed=context.seed,
        inputs=inputs_of(study) | _side_files(method),
        steps=tuple(dict.fromkeys(part.summary() for part in parts)),
        citations=tuple(dict.fromkeys(filter(None, [choice.citation, *cited]))),
        notes=(*study.notes, *notes),
    )
