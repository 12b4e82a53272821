"""Read a study from files or objects, and match its parts by id."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.notes import collecting_notes, note, notes_about
from syntrophy.core.study import Design, Study, spelt_in
from syntrophy.core.table import Source, Table
from syntrophy.io.limits import check_shape
from syntrophy.io.options import FileOptions, ReadOptions
from syntrophy.io.reading.contents import Contents, is_path, open_item
from syntrophy.io.reading.dates import as_times
from syntrophy.io.reading.labelled import Labelled, check_ids
from syntrophy.io.reading.layout import Known, UnclearOrientationError, samples_in_rows
from syntrophy.io.reading.matching import overlaps, spelt_as, without_tool_suffix
from syntrophy.io.reading.profiles import each_read_once
from syntrophy.io.reading.scale import finish
from syntrophy.io.reading.sheets import Sheet
from syntrophy.io.reading.subjects import NONE, repeated_subjects
from syntrophy.io.reading.taxonomy import ranks_of


def read(
    tables: Any,
    *,
    metadata: Any = None,
    taxonomy: Any = None,
    subject: str | None = None,
    block: str | None = None,
    time: str | None = None,
    **options: Any,
) -> Study:
    """Read tables, sample metadata and taxonomy, and match them by id.

    Parameters
    ----------
    tables
        A path or an object, a list of them, or a mapping of names to them. An object is a
        DataFrame or a matrix with samples in rows, an AnnData, a MuData or a ``biom.Table``.
    metadata
        The sample sheet, as a path or a DataFrame. The ids may be in any column.
    taxonomy
        Likewise for the features; or a mapping by table name.
    subject, block, time
        The metadata columns that name each sample's individual, stratum and time. A column such as
        "subject" or "patient_id" whose values repeat is found unasked; ``subject="none"`` says that
        the samples are independent.
    **options
        The fields of ``ReadOptions``, each of which overrides a guess.
    """
    known = [option.name for option in fields(ReadOptions)]
    for name in options.keys() - known:
        raise unknown("option", name, [*known, "metadata", "taxonomy", "subject", "block", "time"])
    reading = _Reading(ReadOptions(**options))
    with collecting_notes() as notes:
        reading.open(tables, metadata, taxonomy)
        reading.orient()
        sheet = reading.match_samples()
        if subject is None:
            subject = repeated_subjects(sheet)
        elif subject.lower() == NONE:
            subject, options["subject"] = None, NONE
        subject, block, time = (name and spelt_in(sheet, name) for name in (subject, block, time))
        if time in sheet.columns:
            with _about(reading.sheets["metadata"][1] if "metadata" in reading.sheets else None):
                sheet = sheet.assign(**{str(time): as_times(sheet[time], reading.options.dates)})
        finished = reading.finish()
    told = {name: value for name, value in options.items() if value is not None}
    return Study(finished, sheet, Design(subject, block, time), reading.sources, tuple(notes), told)


def read_sheet(metadata: Any, samples: pd.Index) -> pd.DataFrame:
    """Return the rows of a sample sheet for these samples, matched as ``read`` matches them."""
    options = ReadOptions().for_file()
    with _about(Path(metadata).name if is_path(metadata) else None):
        sheet = open_item(metadata, "metadata", options).sheet("metadata", options)
        rows = sheet.typed(sheet.indexed([samples], "sample"))
        return rows.reindex(spelt_as(samples, rows.index, "the sample sheet")).set_axis(samples)


@contextmanager
def _about(origin: str | None) -> Iterator[None]:
    """Start the notes and errors made inside the block with the file that they concern."""
    try:
        with notes_about(origin):
            yield
    except InputError as error:
        if origin is None or repr(origin) in str(error)[: len(origin) + 20]:
            raise
        raise type(error)(f"{origin}: {error}") from None


@dataclass(eq=False)
class _Entry:
    """A table on its way, with what it is called by the user and in messages."""

    table: Labelled
    options: FileOptions
    origin: str | None
    called: list[str]


@dataclass(eq=False)
class _Reading:
    """The steps of ``read``, in order."""

    options: ReadOptions
    entries: dict[str, _Entry] = field(default_factory=dict)
    sheets: dict[str, tuple[Sheet, str]] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    unnamed: bool = False

    def open(self, tables: Any, metadata: Any, taxonomy: Any) -> None:
        items = _named(tables)
        self.unnamed = len(items) == 1 and not isinstance(tables, Mapping)
        aliases = ["taxa"] if self.unnamed else []
        taxonomies = (
            {f"taxonomy of {name}": item for name, item in taxonomy.items()}
            if isinstance(taxonomy, Mapping)
            else {"taxonomy": taxonomy}
        )
        for key, item in {"metadata": metadata, **taxonomies}.items():
            if item is not None:
                role = key.split()[0]
                origin = Path(item).name if is_path(item) else f"the {key}"
                options = self.options.for_file(role, is_table=False)
                with _about(origin):
                    contents = open_item(item, role, options)
                    self.sheets[key] = contents.sheet(role, options), origin
                self._record(key, contents)
        for name, item in items.items():
            self._open_table(name, item, aliases)
        names = [*self.entries, *aliases]
        self.options.check_names([*dict.fromkeys([*names, *items]), "metadata", "taxonomy"])
        for name in taxonomy if isinstance(taxonomy, Mapping) else ():
            if name not in names:
                raise unknown("table", name, names, "the study to give a taxonomy to")

    def _open_table(self, name: str, item: Any, aliases: list[str]) -> None:
        file = Path(item).name if is_path(item) else None
        origin = file or (None if self.unnamed else name)
        options = self.options.for_file(name, *aliases)
        with _about(origin):
            contents = open_item(item, "table", options)
            parts = contents.tables(options)
            for role, grid in contents.beside.items():
                key = role if role == "metadata" else f"{role} of {name}"
                if not {key, role} & self.sheets.keys():
                    sheet = Sheet.of(grid, self.options.for_file(role, is_table=False))
                    self.sheets[key] = sheet, f"{file}, sheet of {role}"
                    note(f"Took the {role} from another sheet.")
        for part, table in parts.items():
            key = part or name
            if key in self.entries or key in ("metadata", "taxonomy"):
                mend = "Name" if key in self.entries else f"Give it with --{key}, or name"
                raise InputError(f"The name {key!r} is taken. {mend} that table as NAME=PATH.")
            self.unnamed &= not part
            chosen = self.options.for_file(key, name, *aliases)
            where = " ".join(filter(None, [origin, part])) or None
            self.entries[key] = _Entry(table, chosen, where, [key, file or ""])
            self._record(key, contents)

    def _record(self, key: str, contents: Contents) -> None:
        if contents.source is not None:
            self.sources[key] = contents.source

    def _taxonomies(self, name: str) -> list[str]:
        keys = [f"taxonomy of {name}", "taxonomy of taxa" if self.unnamed else "", "taxonomy"]
        return [key for key in keys if key in self.sheets][:1]

    def _id_lists(self, key: str) -> list[pd.Index]:
        if key not in self.sheets:
            return []
        sheet, origin = self.sheets[key]
        with _about(origin):
            return sheet.id_lists()

    def orient(self) -> None:
        """Turn each table. One that gives no sign itself waits for the samples of the others."""
        samples = self._id_lists("metadata")
        variables = list(self.sheets["metadata"][0].frame) if samples else []
        queue = list(self.entries.items())
        for turn, (name, entry) in enumerate(queue):
            features = [ids for key in self._taxonomies(name) for ids in self._id_lists(key)]
            known = Known(samples, features, list(map(str, variables)))
            with _about(entry.origin):
                try:
                    table = samples_in_rows(entry.table, entry.options.orientation, known)
                except UnclearOrientationError:
                    if turn >= len(self.entries):
                        raise
                    queue.append((name, entry))
                    continue
                if 0 in table.values.shape:
                    raise InputError(f"It has no {'features' if len(table.rows) else 'samples'}.")
                check_shape(*table.values.shape)
                check_ids(table.rows.index, "sample")
                check_ids(table.columns.index, "feature")
                entry.table = each_read_once(table, entry.options.rank)
            samples = [*samples, entry.table.rows.index]

    def match_samples(self) -> pd.DataFrame:
        """Spell each sample's id one way, and return the metadata of the tables' samples."""
        given = pd.DataFrame()
        if "metadata" in self.sheets:
            sheet, origin = self.sheets["metadata"]
            with _about(origin):
                given = sheet.indexed([e.table.rows.index for e in self.entries.values()], "sample")
        samples: Any = pd.Index([], dtype=str)
        for entry in self.entries.values():
            ids = entry.table.rows.index
            with _about(entry.origin):
                if len(given):
                    ids = spelt_as(ids, given.index, origin)
                if not ids.isin(given.index).any():
                    ids = without_tool_suffix(ids)
                if len(samples):
                    ids = spelt_as(ids, samples, "the other tables", trim=False)
                    if not ids.isin(samples).any():
                        raise InputError(
                            f"It has no sample in common with the other tables. Its ids are "
                            f"{listing(ids, 3)}; theirs are {listing(samples, 3)}."
                        )
            entry.table = replace(entry.table, rows=entry.table.rows.set_axis(ids))
            samples = samples.append(ids).unique()
        if len(given):
            with _about(origin):
                _note_unmatched(
                    given.index.difference(samples, sort=False), "Ignored {} in no table"
                )
                _note_unmatched(samples.difference(given.index, sort=False), "It has no row for {}")
                given = sheet.typed(given.loc[samples.intersection(given.index, sort=False)])
        return self._with_embedded(given)

    def _with_embedded(self, given: pd.DataFrame) -> pd.DataFrame:
        """Add what the tables' own files say of their samples. The sample sheet prevails."""
        embedded = pd.DataFrame()
        for entry in self.entries.values():
            rows = entry.table.rows.drop(columns=given.columns, errors="ignore")
            if len(rows.columns):
                with _about(entry.origin):
                    rows = Sheet(rows, entry.options).typed(rows)
                embedded = embedded.combine_first(rows) if embedded.size else rows
        parts = [part for part in (given, embedded) if part.size]
        return pd.concat(parts, axis="columns") if parts else given

    def finish(self) -> dict[str, Table]:
        """Give each table its taxonomy and its scale."""
        features = {name: ranks_of(entry.table.columns) for name, entry in self.entries.items()}
        for key, (sheet, origin) in self.sheets.items():
            names = [name for name in self.entries if key in self._taxonomies(name)]
            if names:
                with _about(origin):
                    features |= _classified(sheet, {n: features[n].index for n in names})
        tables = {}
        for name, entry in self.entries.items():
            with _about(entry.origin):
                tables[name] = finish(entry.table, features[name], entry.called, entry.options)
        if self.unnamed and tables[name].holds_abundances:
            self.sources = {"taxa" if k == name else k: v for k, v in self.sources.items()}
            return {"taxa": tables[name]}
        return tables


def _named(tables: Any) -> dict[str, Any]:
    """Name files by what precedes the first dot, adding more of the path until the names differ."""
    if not isinstance(tables, Mapping | list | tuple):
        tables = [tables]
    if not tables:
        raise InputError("No table was given.")
    if isinstance(tables, Mapping):
        return {str(name): item for name, item in tables.items()}
    choices = []
    for number, item in enumerate(tables, 1):
        path = (
            Path(item)
            if is_path(item)
            else Path(f"table{number}" if len(tables) > 1 else "features")
        )
        stem = path.name.split(".")[0] or "table"
        longer = path.stem.replace(".", "_"), f"{path.parent.name}_{stem}", f"{stem}_{number}"
        choices.append((stem, *longer))
    names = next(names for names in zip(*choices, strict=True) if len(set(names)) == len(tables))
    return dict(zip(names, tables, strict=True))


def _note_unmatched(ids: pd.Index, text: str) -> None:
    if len(ids):
        note(f"{text.format(counted(len(ids), 'sample'))}: {listing(ids)}.")


def _classified(sheet: Sheet, ids: dict[str, pd.Index]) -> dict[str, pd.DataFrame]:
    """Return the ranks of each table that the taxonomy is about."""
    frame = sheet.indexed(list(ids.values()), "feature")
    shares = dict(zip(ids, overlaps(list(ids.values()), [frame.index])[:, 0], strict=True))
    result = {}
    for name, index in ids.items():
        if shares[name] >= 0.5 * max(shares.values()):
            spelt = spelt_as(index, frame.index, "the table", trim=False)
            if len(absent := index[~spelt.isin(frame.index)]):
                note(f"It has no row for {counted(len(absent), 'feature')}: {listing(absent)}.")
            result[name] = ranks_of(frame.reindex(spelt)).set_axis(index)
            if result[name].columns.empty:
                raise InputError(
                    f"No ranks or lineages were found among its columns ({listing(frame)}). Name "
                    "them kingdom, phylum, class, order, family, genus and species."
                )
    if len(result) > 1:
        note(f"It was applied to {listing(result)}, which share feature ids.")
    return result
