"""Find the column that says which samples come from one individual."""

import re

import pandas as pd

from syntrophy.core.notes import note

NONE = "none"
"""Given as the subject, says that all samples are independent."""

_NAME = re.compile(
    r"(host|study)?[\W_]*(subject|patient|participant|individual|donor|mouse|animal)"
    r"[\W_]*(id|number|no)?",
    re.IGNORECASE,
)
# A column of fewer values names kinds, as "patient" with yes and no does.
_FEWEST_SUBJECTS = 5
_MOST_GAPS = 0.2


def repeated_subjects(sheet: pd.DataFrame) -> str | None:
    """Return the first column that is named as subjects are, if some of its values repeat."""
    for name, column in sheet.items():
        is_named = _NAME.fullmatch(str(name)) and column.isna().mean() <= _MOST_GAPS
        if is_named and _FEWEST_SUBJECTS <= (count := column.nunique()) < column.count():
            note(
                f"Column {name!r} names {count:,} subjects for {column.count():,} samples, so "
                "samples that share one are taken as repeated measures. If they are independent, "
                f"give --subject {NONE}."
            )
            return str(name)
    return None
