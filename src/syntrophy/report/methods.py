"""The methods paragraph, from the record of a run."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from syntrophy.core.errors import counted
from syntrophy.core.result import Run
from syntrophy.report.wording import flattened, joined

_OPTIONS = {
    "adjust": "Associations were adjusted for {}.",
    "subject": "Samples with the same {} were treated as repeated measures.",
    "block": "Resampling kept to the strata of {}.",
}


def paragraph(run: Run, further: Sequence[str] = ()) -> str:
    """Return one paragraph that says what was done, with every setting and citation."""
    tables = [
        f"{table_summary(facts)} ({name})" for name, facts in run.inputs.items() if "scale" in facts
    ]
    sentences = [
        f"Data were analysed with syntrophy {run.version}, using the method “{run.method}”"
        + (f" ({_cited(run.citations)})." if run.citations else ".")
    ]
    if tables:
        sentences.append(f"The input was {joined(tables, len(tables))}.")
    if run.steps:
        steps = (f"({k}) {_clause(step)}" for k, step in enumerate(run.steps, 1))
        sentences.append(f"The method and its parts were to {'; '.join(steps)}.")
    sentences += [text.format(run.options[k]) for k, text in _OPTIONS.items() if k in run.options]
    sentences += further
    if exact := settings(run):
        sentences.append(f"Settings: {', '.join(f'{k} = {v}' for k, v in exact.items())}.")
    return " ".join(sentences)


def settings(run: Run) -> dict[str, str]:
    """Return the method's settings, the options and the seed as text, leaving out those unset."""
    given = [*flattened(run.settings), *flattened(run.options), ("seed", run.seed)]
    return {
        name: value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False, default=str)
        for name, value in given
        if value is not None and value not in ([], ())
    }


def table_summary(facts: Mapping[str, Any]) -> str:
    """Return the size and scale of an input table."""
    scale = facts["scale"] + (" values" if facts["scale"] in ("continuous", "binary") else "")
    return (
        f"{scale} of {counted(facts['features'], 'feature')} in "
        f"{counted(facts['samples'], 'sample')}"
    )


def _cited(citations: Sequence[str]) -> str:
    return "; ".join(citation.rstrip(".") for citation in citations)


def _clause(step: str) -> str:
    step = step.rstrip(".")
    return step[0].lower() + step[1:] if step[1:2].islower() else step
