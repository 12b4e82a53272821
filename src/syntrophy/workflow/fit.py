"""Fit a method to a study."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from syntrophy._resample.engine import single_threaded_blas
from syntrophy.core.errors import InputError
from syntrophy.core.network import Network, stack_groups
from syntrophy.core.notes import collecting_notes, notes_about
from syntrophy.core.study import Study
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.workflow.groups import group_codes, only_groups
from syntrophy.workflow.labels import label_network
from syntrophy.workflow.presets import MethodLike, choose
from syntrophy.workflow.record import context_of, record


def fit(
    study: Study,
    method: MethodLike = "direct",
    *,
    settings: Mapping[str, Any] | None = None,
    adjust: str | None = None,
    by: str | None = None,
    groups: Sequence[str] | None = None,
    seed: int | None = None,
    workers: int | None = None,
) -> Network:
    """Construct the network of a study.

    Parameters
    ----------
    method
        A preset's name (see ``presets``), or a method from ``syntrophy.networks``.
    settings
        Changes to the method's settings, such as ``{"penalty.threshold": 0.1}``.
    adjust
        Covariates to remove, as a formula over the metadata: ``"age + sex"``.
    by, groups
        Fit one network for each value of this metadata column, or for those in ``groups``. Only
        ``compare`` matches their depths and tests their differences.
    seed
        Without one, a fixed seed is used.
    workers
        Cores to use; all by default. The result does not depend on it.
    """
    if groups is not None and by is None:
        raise InputError("Groups were named without their column. Give it with --by.")
    choice, context = choose(method, settings), context_of(seed, workers)
    with collecting_notes() as notes, single_threaded_blas():
        used = study if by is None else only_groups(study, by, groups)
        used = usable_samples(used, choice.method, adjust=adjust, by=by)
        data = prepare(used, choice.method, context, adjust=adjust)
        parts = {"": data}
        if by is not None:
            groups, codes = group_codes(used, by, groups)
            parts = {name: data.take(np.flatnonzero(codes == k)) for k, name in enumerate(groups)}
        estimates = {}
        for name, part in parts.items():
            with notes_about(name or None):
                estimates[name] = choice.method.estimate(part, context)
    options = {"adjust": adjust, "by": by, "groups": groups and list(groups)}
    run = record("fit", study, choice, context, options, notes)
    networks = {
        name: label_network(estimates[name], choice.method, part, used, run)
        for name, part in parts.items()
    }
    return networks[""] if by is None else stack_groups(networks)
