"""R-style formulas over the sample metadata."""

import ast
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from syntrophy.core.data import Terms
from syntrophy.core.errors import InputError, listing, unknown
from syntrophy.core.study import Study

# formulaic would run any Python in a formula, and a run file may come from someone else.
_FUNCTIONS = ("C", "I", "bs", "center", "cr", "exp", "log", "log10", "log2", "poly", "scale")
_NUMBERS_PER_WORD = 8
_SYNTAX = (
    *(ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


def formula_columns(formula: str) -> list[str]:
    """Return the metadata columns that a formula uses."""
    from formulaic import SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.formula import Formula

    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError) as error:
        raise _unreadable(formula, str(error).splitlines()[0]) from None
    if not isinstance(parsed, SimpleFormula):
        raise _unreadable(formula, "Give only the right-hand side; subjects go in --subject.")
    columns: list[str] = []
    for factor in (factor for term in parsed for factor in term.factors):
        if factor.eval_method.value == "lookup":
            columns.append(factor.expr)
        elif factor.eval_method.value == "python":
            columns += _names_in_call(factor.expr, formula)
    return list(dict.fromkeys(columns))


def _names_in_call(expression: str, formula: str) -> list[str]:
    quoted = re.findall(r"`([^`]*)`", expression)
    nodes = list(ast.walk(ast.parse(re.sub(r"`[^`]*`", "(0)", expression), mode="eval")))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    known = all(isinstance(name, ast.Name) and name.id in _FUNCTIONS for name in called)
    if not (known and all(isinstance(node, _SYNTAX) for node in nodes)):
        raise _unreadable(formula, f"It may call only {listing(_FUNCTIONS, len(_FUNCTIONS))}.")
    return quoted + [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]


def model_terms(
    study: Study, formula: str, samples: pd.Index, references: Mapping[str, str] | None = None
) -> Terms:
    """Return a formula's columns, without the intercept, for samples that have all its values.

    ``references`` gives, by column, the level that the others are compared with.
    """
    from formulaic import model_matrix
    from formulaic.errors import FormulaicError

    columns = {name: study.column(name).loc[samples] for name in formula_columns(formula)}
    frame = pd.DataFrame(columns, index=samples)
    for name, dates in frame.select_dtypes("datetime").items():
        frame[name] = (dates - dates.min()) / pd.Timedelta(days=1)
    texts = [name for name in columns if not pd.api.types.is_numeric_dtype(frame[name])]
    for name in texts:
        if not re.search(rf"C\(`?{re.escape(name)}\b", formula):
            _refuse_mistyped_numbers(frame[name], study.origin("metadata"))
    frame[texts] = frame[texts].astype(str).astype("category")
    for name, level in (references or {}).items():
        if name in columns:
            frame[name] = _with_first(level, frame[name])
    try:
        with np.errstate(all="ignore"):
            matrix = model_matrix(formula, frame, context={}, na_action="ignore")
    except FormulaicError as error:
        raise _unreadable(formula, str(error).splitlines()[0]) from None
    terms = pd.DataFrame(matrix).drop(columns="Intercept", errors="ignore").astype(float)
    undefined = np.flatnonzero(~np.isfinite(terms.to_numpy()).all(axis=1))
    if len(undefined):
        raise InputError(
            f"The formula {formula!r} has no finite value for {listing(samples[undefined])}. "
            f"Check these samples in {study.origin('metadata')}."
        )
    term_of = {
        name: str(part.term) for part in matrix.model_spec.structure for name in part.columns
    }
    names = list(terms.columns)
    for factor, (_, state) in matrix.model_spec.encoder_state.items():
        levels, plain = state.get("categories", ()), re.sub(r"^C\((.*)\)$", r"\1", factor)
        for level in levels:
            said = f"{plain.strip('`')} [{level}"
            names = [
                name.replace(f"{factor}[T.{level}]", f"{said} vs {levels[0]}]").replace(
                    f"{factor}[{level}]", f"{said}]"
                )
                for name in names
            ]
    values = np.ascontiguousarray(terms, np.float64)
    return Terms(values, tuple(names), tuple(map(term_of.__getitem__, terms.columns)))


def _refuse_mistyped_numbers(column: pd.Series, origin: str) -> None:
    """Keep one cell such as "45 years" from turning a measurement into dozens of levels."""
    values = column.astype(str).drop_duplicates()
    words = values[pd.to_numeric(values.str.replace(",", "."), errors="coerce").isna()]
    if 0 < _NUMBERS_PER_WORD * len(words) < len(values):
        raise InputError(
            f"The column {column.name!r} of {origin} holds numbers, but {words.iloc[0]!r} for "
            f"{words.index[0]}. Correct that, or write C({column.name}) if they are all labels."
        )


def levels_of(column: pd.Series) -> "pd.Series[str]":
    """Return a column as text, with whole numbers written as such."""
    return column.map("{:g}".format if pd.api.types.is_float_dtype(column) else str).astype(str)


def _with_first(level: str, column: pd.Series) -> "pd.Categorical[str]":
    texts = levels_of(column)
    levels = sorted(
        set(texts), key=lambda text: (text != level, text.lower() != level.lower(), text)
    )
    if levels[0].lower() != level.lower():
        raise unknown("level", level, levels, f"the column {column.name!r}")
    return pd.Categorical(texts, levels)


def _unreadable(formula: str, reason: str) -> InputError:
    return InputError(
        f"Cannot use the formula {formula!r}. {reason} Write it like 'age + sex', with backticks "
        "around a column name that holds spaces."
    )
