"""Host genotypes, from PLINK's binary files or from a table of dosages."""

import json
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.extras import needing
from syntrophy.io.reading.contents import is_path
from syntrophy.io.reading.files import parsing
from syntrophy.io.reading.labelled import check_ids
from syntrophy.io.reading.matching import overlaps
from syntrophy.io.side.relatives import read_fam
from syntrophy.io.side.tables import column_named, header_of, in_blocks, numbers_of, opened, reading

_PLINK = (".bed", ".bim", ".fam")
_MAGIC = b"\x6c\x1b\x01"
_NOT_DIGITS = r"\.0$|(?<=\d)[,. ](?=\d{3}(?!\d))"  # in whole numbers, as programs write them
_ABOUT = {
    "chromosome": "chr|chrom|chromosome",
    "position": "pos|position|bp",
    "allele": "counted|effectallele|allele|a1",
    "family": "fid|family|familyid",
    "sex": "sex|gender",
    "": "cm|pat|mat|phenotype|ref|alt|a2|maf|info",
}


class Genotypes(ABC):
    """Copies of an allele, from 0 to 2, which are read a few variants at a time.

    Attributes
    ----------
    people
        By id, with their ``family`` and ``sex`` as text where the file tells them.
    chromosomes
        Each run of variants on one chromosome. Its name is "" if the file gives none.
    """

    people: pd.DataFrame
    chromosomes: list[tuple[str, range]]
    halves_males: bool = False
    """Whether a male's one X may count as 1. PLINK always counts it as 2."""

    @abstractmethod
    def read(self, variants: Indices, people: Indices) -> Matrix:
        """Return variants by people, with NaN for a missing call."""

    @abstractmethod
    def describe(self, variants: Indices) -> pd.DataFrame:
        """Return, by these ascending positions, each ``variant``'s id and what else is known."""

    def runs(self, *, x: bool) -> list[tuple[str, range]]:
        """Return the runs on the X chromosome, or on the autosomes. Unnamed ones can be either."""
        names = {name for name, _ in self.chromosomes}
        # In cattle and dogs, 23 to 26 are autosomes.
        human = "X" not in names and not any(n.isdecimal() and int(n) > 26 for n in names)
        on_x = {"X", *["23"] * human}
        haploid = {*on_x, "Y", "M", "MT", *["24", "26"] * human}
        return [
            (name, run)
            for name, run in self.chromosomes
            if not name or (name in on_x if x else name not in haploid)
        ]


def plink_files(item: Any) -> list[Path]:
    """Return the .bed, .bim and .fam that a path to one of them or their stem stands for."""
    if not is_path(item):
        return []
    path = Path(item).expanduser()
    stem = path.with_suffix("") if path.suffix in _PLINK else path
    files = [Path(f"{stem}{suffix}") for suffix in _PLINK]
    return files if stem != path or (not path.is_file() and files[0].exists()) else []


def read_genotypes(item: Any, ids: list[pd.Index]) -> Genotypes:
    """Open PLINK files, or a table that has any of these lists of ids on one of its sides."""
    with reading(item, "genotypes"):
        return _Plink(*files) if (files := plink_files(item)) else _Dosages(item, ids)


def _runs(names: Iterable[str], start: int = 0) -> list[tuple[str, range]]:
    runs = []
    for name, members in groupby(names):
        stop = start + sum(1 for _ in members)
        runs.append((name.upper().removeprefix("CHR"), range(start, stop)))
        start = stop
    return runs


class _Plink(Genotypes):
    def __init__(self, bed: Path, bim: Path, fam: Path) -> None:
        with needing("plink"):
            from bed_reader import open_bed

        if absent := [path.name for path in (bed, bim, fam) if not path.is_file()]:
            raise InputError(f"PLINK's three files go together, and {listing(absent)} is missing.")
        self.bim, self.people = bim, read_fam(fam)
        self.chromosomes = _runs(cells[0] for cells in self._lines())
        count = sum(len(run) for _, run in self.chromosomes)
        with parsing("PLINK file"), bed.open("rb") as file:
            if file.read(3) != _MAGIC:
                raise InputError("It is not a PLINK 1 .bed file. Write it with plink --make-bed.")
        if bed.stat().st_size != 3 + count * -(-len(self.people) // 4):
            raise InputError(
                f"Its size does not fit the {counted(count, 'variant')} of {bim.name} and the "
                f"{len(self.people):,} people of {fam.name}. Export the three files again."
            )
        self.bed = open_bed(bed, len(self.people), count, num_threads=1)

    def _lines(self) -> Iterator[list[str]]:
        with parsing(".bim file"), self.bim.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if len(cells := line.split()) == 6:
                    yield cells
                elif cells:
                    raise InputError(f"Line {number} of {self.bim.name} needs six columns.")

    @override
    def read(self, variants: Indices, people: Indices) -> Matrix:
        return self.bed.read((people, variants), dtype="float64", order="F").T

    @override
    def describe(self, variants: Indices) -> pd.DataFrame:
        wanted = set(variants.tolist())
        rows = [(c[1], c[0], c[3], c[4]) for at, c in enumerate(self._lines()) if at in wanted]
        return pd.DataFrame(rows, variants, ["variant", "chromosome", "position", "allele"])


class _Dosages(Genotypes):
    """A table with variants in rows passes, block by block, into temporary files."""

    halves_males = True
    _lock = Lock()

    def __init__(self, item: Any, ids: list[pd.Index]) -> None:
        blocks = in_blocks(item)
        names = header_of(part := next(blocks))
        outer = list(dict.fromkeys([*names[:10], *names[-10:]]))
        own = column_named(outer, "iid", "(snp|rs|variant|marker)(id|name)?", "id")
        about = [name for name in outer if column_named([name], *_ABOUT.values())]
        table = numbers_of(part, own, about)
        matches = overlaps(ids, [table.rows.index, table.columns.index]).max(axis=0)
        rest = (numbers_of(block, own, about) for block in blocks)
        if matches[0] > matches[1]:
            whole = table if next(blocks, None) is None else numbers_of(opened(item), own, about)
            table = whole.turned()
            blocks.close()
        check_ids(table.columns.index, "person")
        self.people, self.chromosomes = _renamed(table.columns, ["family", "sex"]), []
        self._about, count = TemporaryFile("w+", encoding="utf-8"), 0  # noqa: SIM115
        weakref.finalize(self, self._about.close)
        with TemporaryFile() as file:
            for block in chain([table], rest):
                if not block.columns.index.equals(self.people.index):
                    raise InputError(f"From {block.rows.index[0]!r} on, a column holds no numbers.")
                values = block.column_values(np.ones(len(block.columns), dtype=bool))
                file.write(values.astype(np.float32).tobytes())
                known = _renamed(block.rows, ["chromosome", "position", "allele"])
                for name in {"chromosome", "position"} & set(known):
                    known[name] = known[name].replace(_NOT_DIGITS, "", regex=True)
                known = known.rename_axis("variant").reset_index()
                self._about.writelines(f"{json.dumps(row)}\n" for row in known.to_numpy().tolist())
                self.chromosomes += _runs(known.get("chromosome", [""] * len(known)), count)
                self._names, count = list(known), count + len(known)
            file.flush()
            self.values = np.memmap(file, np.float32, "r", shape=(count, len(self.people)))

    @override
    def read(self, variants: Indices, people: Indices) -> Matrix:
        values = np.array(self.values[variants].take(people, axis=1), np.float64)
        values[(values == -9) | (values == -1)] = np.nan
        for row, column in np.argwhere((values < 0) | (values > 2))[:1]:
            with self._lock:  # workers may all meet one
                name = self.describe(variants[[row]])["variant"].iloc[0]
            raise InputError(
                f"The genotype of {self.people.index[people[column]]!r} at {name!r} is "
                f"{values[row, column]:g}. A dosage lies between 0 and 2; a missing one is empty."
            )
        return values

    @override
    def describe(self, variants: Indices) -> pd.DataFrame:
        wanted = set(variants.tolist())
        self._about.seek(0)
        rows = [json.loads(line) for at, line in enumerate(self._about) if at in wanted]
        return pd.DataFrame(rows, variants, self._names)


def _renamed(side: pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    found = {name: column_named(side.columns, _ABOUT[name]) for name in wanted}
    return pd.DataFrame({name: side[own] for name, own in found.items() if own}, side.index)
