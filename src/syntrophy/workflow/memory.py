"""Refuse a job that would not fit in memory, before any table is made dense."""

from syntrophy.core.notes import collecting_notes
from syntrophy.core.study import Study
from syntrophy.io.limits import check_memory, machine_memory
from syntrophy.prepare.pipeline import PreparedMethod

# Tables and matrices of pairs alive at a fit's peak: as measured, and the least.
_COPIES = {"direct": (10, 3.5), **dict.fromkeys(["hill-climb", "pc", "iamb"], (6, 6))}
_LEAST_COPIES = 3, 3
_ALWAYS_FITS = 10**8


def check_fits(
    study: Study, method: PreparedMethod, workers: int = 1, *, shared: int = 0, each: int = 0
) -> int:
    """Raise InputError, with the estimate and a filter that would do, if the job is too large.

    Return how many ``workers`` can fit the method at once. Beside its fit, a worker holds ``each``
    matrices of pairs, and all together hold ``shared`` more.
    """
    n_samples, links = len(study.samples), getattr(method, "links", "")

    def bytes_needed(n_features: int, at_once: int = 1) -> float:
        nodes = {"features": n_features, "samples": n_samples}.get(links, 0)
        nodes = min(nodes, getattr(method, "max_square", nodes))
        of_table, of_pairs = _COPIES.get(method.tag, _LEAST_COPIES)
        fit = 8 * (of_table * n_samples * n_features + of_pairs * nodes**2)
        if shared:  # a single fit is left to the method's own check, whose advice is better
            fit = max(fit, getattr(method, "bytes_needed", lambda _: 0)(n_features))
        return at_once * fit + 8 * (shared + at_once * each) * nodes**2

    tables = study.tables.values()
    if bytes_needed(sum(table.shape[1] for table in tables), workers) > _ALWAYS_FITS:
        with collecting_notes():  # `prepare` tells of the features set aside
            kept = sum(len(method.filter.columns(table)) for table in tables)
        check_memory(study, kept, bytes_needed)
        memory = machine_memory()
        return 1 + sum(bytes_needed(kept, k) <= memory for k in range(2, workers + 1))
    return workers
