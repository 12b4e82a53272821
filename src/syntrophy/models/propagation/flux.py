"""The metabolic route between two metabolites that the changes in expression favour."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Mask, Vector
from syntrophy._solvers.graphs.flux_path import best_path, possible_steps
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, listing, unknown
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.io.reading.labelled import check_ids
from syntrophy.io.side.members import Named, file_of, genes_of
from syntrophy.io.side.tables import SideTable, numbers_of, opened, reading
from syntrophy.models.features.regression import Family, Regression
from syntrophy.prepare.traits import Names

MAX_REACTIONS, MAX_STEPS = 3000, 20_000
# Atoms are not traced, and these would join nearly any two reactions.
_COFACTOR = re.compile(
    r"(?:M_)?(?:h2o|water|h\+|proton|o2|oxygen|co2|nh[34]|p?pi|(?:di)?phosphate|[agu][mdt]p|coa"
    r"|nadp?[h+]?|fad(?:h2)?|q8(?:h2)?|h(?=[_\[])|C000(?:0[1-9]|1[01346]|20|35|44|80))"
    r"(?:_[a-z]0?| ?\[[a-z]0?\])?",
    re.IGNORECASE,
)


class FluxPath(Regression):
    """Find the path that can carry flux with the fewest reactions down, the most up, and shortest.

    Parameters
    ----------
    stoichiometry
        A table of metabolites by reactions, negative for what a reaction uses up.
    source, target
        The metabolites at the path's ends.
    genes
        Each reaction's features, as a GMT file or by name. By default those with its id.
    reversible
        The reactions that can also run backwards.
    external
        The metabolites that need not be balanced, beside the two ends.
    currency
        The metabolites that a path may not pass through, by default water, ATP and the other
        usual cofactors, by their BiGG or KEGG ids or their abbreviations.
    max_seconds
        The longest that each of the three stages may take.
    """

    family: Family = "gaussian"
    stoichiometry: SideTable = None
    source: str = ""
    target: str = ""
    genes: Named = None
    reversible: Names = ()
    external: Names = ()
    currency: Names | None = None
    max_seconds: float = Field(default=60, gt=0)

    @override
    def side_files(self) -> dict[str, Any]:
        return {"stoichiometry": self.stoichiometry, "genes": file_of(self.genes)}

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        if self.stoichiometry is None or len({self.source, self.target, ""}) < 3:
            raise InputError(
                "A flux path needs a stoichiometry and two metabolites: --set stoichiometry=FILE "
                "--set source=NAME --set target=NAME."
            )
        if len(names := data.formulas[self.formulas()[0]].names) != 1:
            raise InputError(
                f"A flux path follows one contrast, and the formula makes {listing(names)}. Name "
                "two groups or one number, and give covariates with --adjust."
            )
        with reading(self.stoichiometry, "stoichiometry"):
            table = numbers_of(opened(self.stoichiometry))
            table = table.turned() if self.source in table.columns.index else table
            metabolites, reactions = table.rows.index, table.columns.index
            check_ids(reactions, "reaction")
            _check_size(len(reactions), MAX_REACTIONS, "reactions")
            _marked(metabolites, (self.source, self.target), "metabolite")
        matrix = np.nan_to_num(table.column_values(np.ones(len(reactions), dtype=bool))) * 1.0
        reversible = _marked(reactions, self.reversible, "reaction")
        at_ends = metabolites.isin([self.source, self.target])
        passable = at_ends | ~self._currency(metabolites, at_ends)
        balanced = matrix[~(at_ends | _marked(metabolites, self.external, "metabolite"))]
        steps = possible_steps(matrix, reversible, passable)
        _check_size(len(steps.start), MAX_STEPS, "steps from a substrate to a product")
        fit = super().estimate(data, context)
        change = self._changes(fit.effects, data, reactions)
        source, target = map(list(metabolites).index, (self.source, self.target))
        costs = [-change.clip(max=0), -change.clip(min=0), np.ones(len(change))]
        try:
            path = best_path(balanced, reversible, steps, (source, target), costs, self.max_seconds)
        except TimeoutError:
            raise InputError(
                f"The best path was not proved in {self.max_seconds:g} seconds. Name the currency "
                "metabolites, cut the network down, or raise max_seconds."
            ) from None
        if path is None:
            raise InputError(
                f"No path from {self.source!r} to {self.target!r} can carry flux at steady state. "
                "Name the reversible reactions, and the external metabolites."
            )
        words = np.array(["down", "unchanged", "up"])[change.astype(int) + 1]
        route = {
            "substrate": metabolites[steps.start[path]],
            "reaction": reactions[steps.reaction[path]],
            "product": metabolites[steps.end[path]],
            "change": words[steps.reaction[path]],
        }
        classes = pd.DataFrame({"reaction": reactions, "change": words})
        return replace(fit, details={"path": pd.DataFrame(route), "reactions": classes})

    def _currency(self, metabolites: pd.Index, at_ends: Mask) -> Mask:
        if self.currency is not None:
            return _marked(metabolites, self.currency, "metabolite")
        usual: Mask = np.array([bool(_COFACTOR.fullmatch(name)) for name in metabolites]) & ~at_ends
        if usual.any():
            note(f"No path may pass through {listing(metabolites[usual], 12)}. See currency.")
        return usual

    def _changes(self, effects: pd.DataFrame, data: Data, reactions: pd.Index) -> Vector:
        """Return 1 for a reaction with features up and none down, -1 for the reverse, else 0."""
        rows = effects[effects["part"] == "count"]
        signs = np.sign(rows["estimate"].fillna(0)) * (rows["q_value"] <= self.fdr)
        found, ids = dict(zip(rows["feature"], signs, strict=True)), data.features["feature"]
        genes = genes_of(self.genes, data.features)
        of_reaction = {
            name: {found[j] for j in genes.rows(k)} for k, name in enumerate(genes.names)
        }
        seen = [of_reaction.get(name, set()) for name in reactions]
        if not any(seen):
            raise InputError(
                f"No reaction has a feature. The reactions are {listing(reactions, 3)}, and the "
                f"features {listing(ids, 3)}. Link them in a GMT file, with --set genes=FILE."
            )
        if not all(seen):
            note(f"Reactions without a feature count as unchanged: {seen.count(set()):,}.")
        return np.array([float(sum(own)) for own in seen])


def _marked(ids: pd.Index, names: tuple[str, ...], what: str) -> Mask:
    for name in sorted(set(names) - set(ids)):
        raise unknown(what, name, ids, "the stoichiometry")
    return ids.isin(names)


def _check_size(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"The network has {count:,} {what}, and the limit is {limit:,}. Keep the subsystems "
            "of interest, and name the currency metabolites."
        )


preset(
    "flux-path",
    FluxPath(),
    "The route between two metabolites that can carry flux and that changes in expression favour.",
    "After Pey et al. (2013), BMC Syst Biol 7:134.",
)
