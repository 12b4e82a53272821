"""The methods paragraph, from the record of a run."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from syntrophy.core.errors import counted
from syntrophy.core.result import Run
from syntrophy.report.wording import flattened, joined

_STATEMENT = re.compile(r"(?:(?!that|whose|which|where|when|if )[^ ,;]+ ){1,4}(?:is|are|was|were) ")
_LONGEST_SETTING = 1000
_OPTIONS = {
    "adjust": "Associations were adjusted for {}.",
    "subject": "Samples with the same {} were treated as repeated measures.",
    "block": "Resampling kept to the strata of {}.",
}


def paragraph(run: Run, further: Sequence[str] = ()) -> str:
    """Return one paragraph that says what was done, with the method's settings and the seed."""
    tables = [
        table_summary(facts) + (f" ({name})" if name != "taxa" else "")
        for name, facts in run.inputs.items()
        if "scale" in facts
    ]
    sentences = [f"The input was {joined(tables, len(tables))}."] if tables else []
    sentences.append(f"We used syntrophy {run.version} with the method “{run.method}”.")
    # A part describes itself by an order ("Keep the pairs"), a verb by a statement.
    orders = [step for step in run.steps if not _STATEMENT.match(step)]
    if orders:
        clauses = (f"({k}) {_clause(step)}" for k, step in enumerate(orders, 1))
        sentences.append(f"This method was set to {'; '.join(clauses)}.")
    if own := settings(run.settings):
        sentences.append(f"Its settings were {own}.")
    sentences += [text.format(run.options[k]) for k, text in _OPTIONS.items() if k in run.options]
    sentences += [*(step for step in run.steps if step not in orders), *further]
    if run.seed is not None:
        sentences.append(f"The random seed was {run.seed}.")
    if run.citations:
        sentences.append(f"References: {_cited(run.citations)}.")
    return " ".join(sentences)


def settings(given: Mapping[str, Any]) -> str:
    """Return settings as "name = value", leaving out those that are unset."""
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in flattened(given)
        if value is not None and value not in ([], ())
    }
    return ", ".join(
        f"{name} = {text if len(text) <= _LONGEST_SETTING else '(see run.json)'}"
        for name, text in texts.items()
    )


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
