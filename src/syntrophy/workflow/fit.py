"""Fit a method to a study."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from syntrophy._resample.engine import single_threaded_blas
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context
from syntrophy.core.network import Network, stack_groups
from syntrophy.core.notes import collecting_notes, note
from syntrophy.core.study import Study
from syntrophy.networks import NetworkMethod
from syntrophy.prepare.pipeline import PreparedMethod, prepare, usable_samples
from syntrophy.workflow.forecast import Memory, planned
from syntrophy.workflow.groups import only_groups, split_by
from syntrophy.workflow.presets import Choice, MethodLike, choose
from syntrophy.workflow.record import context_of, record


def fit(
    study: Study,
    method: MethodLike = "direct",
    *,
    settings: Mapping[str, Any] | None = None,
    adjust: str | None = None,
    formula: str | None = None,
    by: str | None = None,
    groups: Sequence[str] | None = None,
    seed: int | None = None,
    workers: int | None = None,
    memory: Memory = None,
) -> Any:
    """Fit a method to a study, and return its Network, Factors, Clusters or Effects.

    Parameters
    ----------
    method
        A preset's name (see ``presets``), or a method such as those in ``syntrophy.networks``.
    settings
        Changes to the method's settings, such as ``{"penalty.threshold": 0.1}``.
    adjust
        Covariates to remove, as a formula over the metadata: ``"age + sex"``.
    formula
        For a model, the terms whose effects are wanted: ``"diagnosis + age"``.
    by, groups
        Fit one network for each value of this metadata column, or for those in ``groups``. Only
        ``compare`` matches their depths and tests their differences.
    seed
        Without one, a fixed seed is used.
    workers
        Cores to use; all by default. The result does not depend on it.
    memory
        The most to use, such as "8GB"; the machine's by default. A job that is expected to need
        more holds less at a time, or is refused before it starts. The result does not depend on it.
    """
    choice, context = _checked(method, settings, formula, by), context_of(seed, workers)
    with collecting_notes() as notes, single_threaded_blas():
        used = only_groups(study, by, groups)
        used = usable_samples(used, choice.method, adjust=adjust, by=by)
        context = planned(used, choice.method, context, memory)
        data = prepare(used, choice.method, context, adjust=adjust)
        parts = split_by(data, used, by, groups)
        ready = choice.method.with_networks(partial(_network, study, adjust, context))
        estimates: dict[str, object]
        if isinstance(ready, NetworkMethod):
            estimates = dict(zip(parts, ready.fitted_groups(parts, context), strict=True))
        else:
            estimates = {"": ready.fitted(data, context)}
    options = {"adjust": adjust, "by": by, "groups": None if by is None else list(parts)}
    run = record("fit", study, choice, context, options, notes)
    # Each kind of result has a module in ``labels`` that puts names on its arrays.
    label = import_module(f"syntrophy.workflow.labels.{choice.method.returns}").label
    results = {
        name: label(estimates[name], choice.method, part, used, run) for name, part in parts.items()
    }
    return results[""] if by is None else stack_groups(results)


def _network(study: Study, adjust: str | None, context: Context, method: MethodLike) -> Network:
    """Fit a network that another method starts from."""
    if (choice := choose(method)).method.returns != "network" or hasattr(choice.method, "networks"):
        raise InputError(
            f"The method {choice.name!r} makes no network to start from. Try 'direct'."
        )
    network: Network = fit(study, method, adjust=adjust, seed=context.seed, workers=context.workers)
    note(f"The method {choice.name!r} gave a network of {counted(len(network.edges), 'edge')}.")
    for told in network.notes[len(study.notes) :]:
        note(f"{choice.name}: {told}")
    return network


def _checked(
    method: MethodLike, settings: Mapping[str, Any] | None, formula: str | None, by: str | None
) -> Choice[PreparedMethod]:
    choice = choose(method, settings)
    if by is not None and choice.method.returns != "network":
        raise InputError(f"Only networks are fitted by group, and {choice.name!r} gives none.")
    if formula is None:
        return choice
    if "formula" not in type(choice.method).model_fields:
        raise InputError(
            f"The method {choice.name!r} takes no formula. To remove covariates, use --adjust."
        )
    return choice._replace(method=choice.method.changed({"formula": formula}))
