"""Refuse a job that would not fit in memory, before any table is made dense."""

from syntrophy.core.notes import collecting_notes
from syntrophy.core.study import Study
from syntrophy.io.limits import check_memory
from syntrophy.prepare.pipeline import PreparedMethod

# Tables and matrices of pairs alive at a fit's peak, as measured: the default's, and the least.
_COPIES, _LEAST_COPIES = {"direct": 13}, 3
_ALWAYS_FITS = 10**8


def check_fits(study: Study, method: PreparedMethod) -> None:
    """Raise InputError, with the estimate and a filter that would do, if the job is too large."""
    n_samples, links = len(study.samples), getattr(method, "links", "")

    def bytes_needed(n_features: int) -> float:
        nodes = {"features": n_features, "samples": n_samples}.get(links, 0)
        return 8 * _COPIES.get(method.tag, _LEAST_COPIES) * (n_samples * n_features + nodes**2)

    tables = study.tables.values()
    if bytes_needed(sum(table.shape[1] for table in tables)) > _ALWAYS_FITS:
        with collecting_notes():  # `prepare` tells of the features set aside
            kept = sum(len(method.filter.columns(table)) for table in tables)
        check_memory(study, kept, bytes_needed)
