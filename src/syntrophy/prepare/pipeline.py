"""The one way from a study to prepared data."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Block, Data, Pairs
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.method import Context, Method
from syntrophy.core.network import Network
from syntrophy.core.notes import collecting_notes, note, notes_about
from syntrophy.core.study import Study
from syntrophy.core.table import Table
from syntrophy.prepare.filters import Filter
from syntrophy.prepare.formula import formula_columns, model_terms
from syntrophy.prepare.taxonomy import merged_by_rank
from syntrophy.prepare.traits import TRAITS, Names, trait_table
from syntrophy.prepare.transforms import Raw, Transform

MIN_SAMPLES = 5


@dataclass(frozen=True)
class PreparedBlock(Block):
    """A block that also tells how it was made.

    ``richness`` is the mean number of features present in a sample before filtering: how many a
    size factor or log-ratio reference can rest on. ``sensitivity`` is that of ``Transformed``.
    """

    transform: Transform
    richness: float
    sensitivity: Vector | None = field(compare=False)


class PreparedMethod(Method):
    """A method that says how its tables are to be prepared.

    Parameters
    ----------
    filter
        Which samples and features take part.
    transform
        For tables of abundances.
    continuous
        For the other tables.
    per_table
        Transforms by table name, in place of the two above.
    traits
        Metadata columns to take part as features, in a table called "traits".
    """

    table_copies: ClassVar[float] = 4
    """How many arrays as large as the table are alive at a fit's peak."""

    filter: Filter = Filter()
    transform: Transform = Raw()
    continuous: Transform = Raw()
    per_table: dict[str, Transform] = Field(default_factory=dict)
    traits: Names = ()

    @property
    def chosen_pairs(self) -> Pairs:
        """What becomes ``Data.pairs``."""
        return "all"

    @property
    def needs_every_table(self) -> bool:
        """Whether only the samples that are in every table can be used."""
        return True

    def fitted(self, data: Data, context: Context) -> object:
        """Return ``estimate``, held to the settings that its family shares. Verbs call this."""
        return self.estimate(data, context)

    def cost(self, job: Job) -> Cost:
        """Estimate a fit's memory, and its time where that is known."""
        return Cost(job.bytes_of(self.table_copies))

    def with_networks(self, fit: Callable[[Any], Network]) -> Self:
        """Return the method with any networks that it starts from fitted to the study."""
        return self

    def filter_for(self, name: str) -> Filter:
        """Return the filter of one table. Traits were chosen by name, so they all stay."""
        return Filter() if name == TRAITS and self.traits else self.filter

    def transform_for(self, name: str, table: Table) -> Transform:
        """Return the transform of one table."""
        usual = self.transform if table.holds_abundances else self.continuous
        return self.per_table.get(name, usual)

    def metadata_columns(self) -> tuple[str, ...]:
        """Return the metadata columns that ``estimate`` reads from ``Data.metadata``."""
        return ()

    def side_files(self) -> dict[str, Any]:
        """Return, by setting, the paths or frames that ``estimate`` reads, for the run's record.

        A key such as "genotypes .bim" is a file that must lie beside that setting's.
        """
        return {}

    def formulas(self) -> tuple[str, ...]:
        """Return the formulas whose columns ``estimate`` reads from ``Data.formulas``."""
        return ()

    def references(self, study: Study) -> dict[str, str]:
        """Return, by column, the level that those formulas compare the others with."""
        return {}

    def check(self, data: Data) -> None:
        """Raise InputError, naming a method that would work, if this one cannot take the data."""


def usable_samples(
    study: Study, method: PreparedMethod, *, adjust: str | None = None, by: str | None = None
) -> Study:
    """Return the study of the samples that pass the filter in every table and have their metadata.

    Its tables are merged by the filter's rank, and joined by one of the method's traits. They have
    the same rows in the same order, unless the method takes them pair by pair, with no ``by``.
    """
    if method.filter.rank is not None:
        study = merged_by_rank(study, method.filter.rank)
    needed = [by, *vars(study.design).values(), *method.metadata_columns()]
    for formula in filter(None, [adjust, *method.formulas()]):
        needed += formula_columns(formula)
    for name, table in study.tables.items():
        needed += method.transform_for(name, table).metadata_columns
    samples = study.samples
    for name in dict.fromkeys(name for name in needed if name is not None):
        missing = study.column(name).loc[samples].isna().to_numpy()
        if missing.any():
            note(
                f"Left out {counted(int(missing.sum()), 'sample')} with no value for {name!r}: "
                f"{listing(samples[missing])}."
            )
            samples = samples[~missing]
    if adjust and (twice := set(method.traits) & set(formula_columns(adjust))):
        raise InputError(
            f"Nothing is left of a trait that is adjusted for. Take {listing(sorted(twice))} out "
            "of either the traits or the formula."
        )
    if method.needs_every_table or by is not None or len(study.tables) == 1:
        tables = _aligned(study, list(study.tables), method, samples)
    else:
        tables = {}
        for name, table in study.tables.items():
            tables |= _aligned(study, [name], method, samples[samples.isin(table.samples)])
    used = replace(study, tables=tables)
    if all(table.shape[0] == len(used.samples) for table in tables.values()):
        tables = {name: _in_order(table, used.samples) for name, table in tables.items()}
    else:
        sizes = ", ".join(f"{name} {table.shape[0]:,}" for name, table in tables.items())
        note(f"The tables cover different samples ({sizes}). Each edge uses those with both ends.")
    if method.traits:
        tables[TRAITS] = trait_table(study, method.traits, used.samples)
    return replace(study, tables=tables)


def _aligned(
    study: Study, names: list[str], method: PreparedMethod, samples: pd.Index
) -> dict[str, Table]:
    """Return the named tables on those of the samples that pass the filter in all of them."""
    for name in names:
        table = study.tables[name]
        with notes_about(_subject(study, name)):
            if not samples.equals(table.samples):
                table = _in_order(table, _measured(samples, table))
            rows = method.filter.rows(table)
            samples = table.samples if len(rows) == table.shape[0] else table.samples[rows]
    samples = _with_kept_reads(study, names, method, samples)
    if len(samples) < MIN_SAMPLES:
        raise InputError(
            f"Only {len(samples)} of the {len(study.samples)} samples of "
            f"{listing(map(study.origin, names))} can be used, and at least {MIN_SAMPLES} "
            "are needed. Check the filter, and that the tables and metadata cover the same samples."
        )
    return {name: _in_order(study.tables[name], samples) for name in names}


def _measured(samples: pd.Index, table: Table) -> pd.Index:
    if not (absent := samples.difference(table.samples, sort=False)).empty:
        note(f"Left out {counted(len(absent), 'sample')} not measured: {listing(absent)}.")
    return samples.intersection(table.samples, sort=False)


def _with_kept_reads(
    study: Study, names: list[str], method: PreparedMethod, samples: pd.Index
) -> pd.Index:
    """Leave out the samples that would be empty in a table cut down to its kept features."""
    for name in names:
        whole = study.tables[name]
        if len(samples) < MIN_SAMPLES or not method.transform_for(name, whole).sees_only_kept:
            continue
        table, kept = _in_order(whole, samples), np.zeros(whole.shape[1])
        with collecting_notes():  # `prepare` tells of the features, once they are final
            kept[method.filter.columns(table)] = 1
        if table.compositional and kept.any() and (empty := table.values @ kept == 0).any():
            with notes_about(_subject(study, name)):
                note(
                    f"Left out {counted(int(empty.sum()), 'sample')} with none of the kept "
                    f"features: {listing(samples[empty])}."
                )
            return _with_kept_reads(study, names, method, samples[~empty])  # the filter may differ
    return samples


def prepare(
    study: Study, method: PreparedMethod, context: Context, *, adjust: str | None = None
) -> Data:
    """Select and transform each table's features, in a study that ``usable_samples`` returned."""
    for name in method.per_table.keys() - study.tables.keys():
        raise unknown("table", name, study.tables, "the study")
    blocks: list[Block] = []
    values, present, features = [], [], []
    size_factors: list[Vector] = []
    samples = study.samples
    tables = list(study.tables.values())

    def spread(array: NDArray[Any], fill: float) -> NDArray[Any]:
        """Give the next table's array a row for every sample of the study."""
        if samples.equals(own := tables[len(blocks)].samples):
            return array
        whole = np.full((len(samples), *array.shape[1:]), fill, array.dtype)
        whole[samples.get_indexer(own)] = array
        return whole

    depth: list[Vector] = []
    measured: list[Mask] = []
    for name, table in study.tables.items():
        with notes_about(_subject(study, name)):
            try:
                columns = method.filter_for(name).columns(table)
                if not len(columns):
                    raise InputError("No feature passes the filter. Loosen it, or add samples.")
                transform = method.transform_for(name, table)
                given = transform.with_metadata(table, study)
                transformed = transform.apply(given, columns, context)
            except InputError as error:
                raise InputError(f"{study.origin(name)}: {error}") from None
        start = blocks[-1].columns.stop if blocks else 0
        place = slice(start, start + len(columns))
        nature = given.scale, given.compositional, table.holds_abundances
        richness = table.occurrences.sum() / table.shape[0]
        block = PreparedBlock(name, place, *nature, transform, richness, transformed.sensitivity)
        values.append(spread(transformed.values, np.nan))
        kept = table.dense(columns if len(columns) < table.shape[1] else None)
        present.append(spread((kept > 0) | (kept < 0), False))
        depth.append(spread(table.depth, 0))
        measured.append(spread(np.ones(table.shape[0], dtype=bool), False))
        features.append(_labels(name, table, columns))
        if name == TRAITS and method.traits:
            block = replace(block, variables=tuple(pd.factorize(features[-1].pop("variable"))[0]))
        if transformed.size_factor is not None:
            block = replace(block, size_factor=len(size_factors))
            size_factors.append(spread(transformed.size_factor, 0))
        blocks.append(block)
    data = Data(
        values=np.ascontiguousarray(np.hstack(values) if len(values) > 1 else values[0]),
        present=np.ascontiguousarray(np.hstack(present)),
        blocks=tuple(blocks),
        features=pd.concat(features, ignore_index=True) if len(features) > 1 else features[0],
        samples=samples.to_numpy(object),
        depth=np.column_stack(depth),
        size_factors=np.column_stack([np.empty((len(samples), 0)), *size_factors]),
        covariates=_covariates(study, adjust),
        subjects=_codes(study, study.design.subject),
        subject_ids=study.column(subject).to_numpy() if (subject := study.design.subject) else None,
        strata=_codes(study, study.design.block),
        times=_times(study),
        metadata={name: study.column(name).to_numpy() for name in method.metadata_columns()},
        formulas={
            text: model_terms(study, text, samples, method.references(study))
            for text in method.formulas()
        },
        pairs=method.chosen_pairs,
        measured=None if np.all(measured) else np.column_stack(measured),
    )
    if not data.table_pairs:
        raise InputError(
            "Edges between tables need two tables or more. Give another, name metadata columns "
            "in the setting traits, or use a method such as 'direct' with pairs=all."
        )
    if data.measured is None:
        method.check(data)
    else:
        for first, second in data.table_pairs:
            if first is not second or first.n_features > 1:
                method.check(data.of_tables(first, second)[0])
    return data


def _subject(study: Study, name: str) -> str | None:
    return name if len(study.tables) > 1 else None


def _in_order(table: Table, samples: pd.Index) -> Table:
    if samples.equals(table.samples):
        return table
    return table.take(table.samples.get_indexer(samples).astype(np.int64))


def _labels(name: str, table: Table, columns: Indices) -> pd.DataFrame:
    taxonomy = {rank: table.features[rank].array.take(columns) for rank in table.features}
    ids = table.features.index.array.take(columns)
    return pd.DataFrame({"feature": ids, "table": name, **taxonomy}, copy=False)


def _codes(study: Study, column: str | None) -> Indices | None:
    return None if column is None else pd.factorize(study.column(column))[0].astype(np.int64)


def _times(study: Study) -> Vector | None:
    if study.design.time is None:
        return None
    column = study.column(study.design.time)
    if pd.api.types.is_datetime64_any_dtype(column):
        column = (column - column.min()) / pd.Timedelta(days=1)
    return column.to_numpy(np.float64) if pd.api.types.is_numeric_dtype(column) else None


def _covariates(study: Study, adjust: str | None) -> Matrix:
    samples = study.samples
    if not adjust:
        return np.empty((len(samples), 0))
    covariates = model_terms(study, adjust, samples).values
    if len(samples) - covariates.shape[1] < MIN_SAMPLES:
        raise InputError(
            f"The formula {adjust!r} makes {covariates.shape[1]} columns, too many for "
            f"{len(samples)} samples. A text column makes one per value: check that numbers in "
            f"{study.origin('metadata')} are all numbers, or adjust for less."
        )
    return covariates
