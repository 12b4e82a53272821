"""The packages that only some formats and methods need."""

from collections.abc import Iterator
from contextlib import contextmanager

from syntrophy.core.errors import InputError

# Messages name the packages: "syntrophy[extra]" would send pip to an index that we are not on.
EXTRAS = {
    "anndata": "anndata",
    "dask": "distributed",
    "networkx": "networkx",
    "parquet": "pyarrow",
    "phyloseq": "rdata",
    "plink": "bed-reader",
    "polyagamma": "polyagamma",
}


@contextmanager
def needing(extra: str, job: str = "Reading it") -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ImportError:
        raise InputError(
            f"{job} needs the extra {extra!r}. Install it with: pip install {EXTRAS[extra]}"
        ) from None
