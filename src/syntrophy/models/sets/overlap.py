"""Which sets hold more of some chosen features, or of a network's module, than chance would."""

from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt
from typing_extensions import override

from syntrophy._arrays import Mask
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context, Returns, preset
from syntrophy.core.notes import note
from syntrophy.core.significance import Correction, corrected
from syntrophy.io.side.members import Named, Sets, file_of, sets_of
from syntrophy.models.propagation.sources import OnNetworks
from syntrophy.models.sets.classic import overlap
from syntrophy.models.sets.draws import Combination, effect_rows, merged_if_independent
from syntrophy.models.sets.enrichment import Enrichment

_MOST_TESTS = 5_000_000


def overlaps(
    sets: Sets, lists: Sets, universe: Mask, data: Data, how: Combination, correction: Correction
) -> EffectsEstimate:
    """Test each set in each list, table by table, since tables differ in their share of hits."""
    if len(sets.names) * len(lists.names) > _MOST_TESTS:
        raise InputError(f"That makes over {_MOST_TESTS:,} tests, the limit. Give fewer sets.")
    columns = [np.flatnonzero(universe & (data.table_of == k)) for k in range(len(data.blocks))]
    chosen = lists.members.toarray() > 0
    tests = [overlap(sets.members[:, own], chosen[:, own]) for own in columns]
    size, found, expected, p_values = np.stack(tests, axis=3).reshape(4, -1, len(columns))
    kept = np.flatnonzero(expected.any(axis=1))
    size, found, expected = (counts[kept].sum(axis=1) for counts in (size, found, expected))
    term, place = np.divmod(kept, len(sets.names))
    names, terms = pd.Index(sets.names).take(place), pd.Index(lists.names).take(term)
    joint = merged_if_independent(p_values[kept].astype(float), how)
    more = {"size": size.astype(int), "overlap": found.astype(int), "expected": expected}
    rows = effect_rows(names, "set", terms, found / expected, joint, **more)
    if rows["p_value"].isna().all():
        raise InputError(
            "Nothing can be tested: in no table do the sets and the chosen features both cover "
            "some of the features, and not all."
        )
    rows.insert(6, "q_value", corrected(rows["p_value"].to_numpy(), correction))
    details = {"members": sets.listed(), "chosen": lists.listed().rename(columns={"set": "term"})}
    return EffectsEstimate(rows, details=details, scales={"set": "fold enrichment"})


class OverRepresentation(Enrichment):
    """Count each set's features among the hits of each table, and merge the tables.

    Parameters
    ----------
    hits
        Features that were chosen elsewhere, in place of a formula: names, a file with one on each
        line, or a GMT file of several lists. The test is then the hypergeometric one.
    """

    statistic: Literal["squares", "rank-sum", "logistic", "hypergeometric"] = "hypergeometric"
    hits: Named = None

    @override
    def side_files(self) -> dict[str, Any]:
        return super().side_files() | {"hits": file_of(self.hits)}

    @override
    def formulas(self) -> tuple[str, ...]:
        if self.hits is not None and self.formula:
            raise InputError("Give either a formula or hits, not both.")
        return super().formulas() if self.hits is None else ()

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        if self.hits is None:
            return super().estimate(data, context)
        lists, universe = sets_of(self.hits, data.features, "hits"), np.ones(data.n_features, bool)
        return overlaps(self.known_sets(data), lists, universe, data, self.combine, self.correction)


class ModuleEnrichment(OnNetworks):
    """Count each set's features in each module of a network, among all that are in a module.

    Parameters
    ----------
    sets
        A GMT file, a rank of the taxonomy, or the features of each set by its name. By default the
        lowest rank that puts half of its features into sets.
    min_size
        The fewest features of a set, and of a module.
    combine
        How the tables' p-values are merged: "fisher", "liptak" or "tippett".
    correction, fdr
        The correction over all sets and modules, and the level at which the report counts them.
    """

    returns: ClassVar[Returns] = "effects"

    sets: Named = None
    min_size: PositiveInt = 3
    combine: Combination = "fisher"
    correction: Correction = "bh"
    fdr: float = Field(default=0.05, gt=0, le=1)

    @override
    def side_files(self) -> dict[str, Any]:
        return super().side_files() | {"sets": file_of(self.sets)}

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        module = self.modules(data, context)
        numbers = np.flatnonzero(np.bincount(module)[1:] >= self.min_size) + 1
        if len(numbers) < 2:
            raise InputError(
                f"The network has {counted(len(numbers), 'module')} of {self.min_size} features or "
                "more, and two are needed. Give a network with more edges."
            )
        rows = {f"module {k}": np.flatnonzero(module == k).tolist() for k in numbers}
        universe = module > 0
        note(f"The background is the {universe.sum():,} features that are in a module.")
        sets = sets_of(self.sets, data.features, "sets", self.min_size)
        sets = sets.take(np.flatnonzero(sets.members @ universe >= self.min_size))
        if not sets.names:
            raise InputError(f"No set has {self.min_size} features in modules. Lower min_size.")
        lists = Sets.of(rows, data.n_features)
        return overlaps(sets, lists, universe, data, self.combine, self.correction)


preset(
    "over-representation",
    OverRepresentation(),
    "Tests which sets hold more than their share of the features that follow a term, or of a list.",
    "After Kamburov et al. (2011), Bioinformatics 27:2917.",
)
preset(
    "module-enrichment",
    ModuleEnrichment(),
    "Tests which pathways, families or other sets gather in each module of a network.",
    "After Kamburov et al. (2011), Bioinformatics 27:2917.",
)
