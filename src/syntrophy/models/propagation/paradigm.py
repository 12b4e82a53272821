"""The activity of each part of a known pathway in each sample."""

from os import PathLike, fspath
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy._solvers.graphs.votes import Votes
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.io.side.members import Lookup, file_of
from syntrophy.models.propagation.pathway import Interaction, Level, Pathway, interactions_of
from syntrophy.models.sets.draws import Relabelled, adjusted, effect_rows, p_of_first
from syntrophy.prepare.ranks import midranks

_MOST_CELLS = 10_000_000
_MOST_ROUNDS, _SETTLED = 100, 2e-3
_ROUGHLY = 0.05  # EM needs only the beliefs' sums, and each round goes on from the last
_FIRST_EMISSION = 0.1 + 0.7 * np.eye(3)
_PRIOR_SAMPLES = 10
_USUAL_LEVELS: dict[str, Level] = {
    **dict.fromkeys(("dna", "cnv", "cna", "genome", "copy_number", "metagenome"), "dna"),
    **dict.fromkeys(("rna", "mrna", "expression", "transcripts", "transcriptome"), "rna"),
    **dict.fromkeys(("protein", "proteins", "proteome"), "protein"),
}


def _plain(given: Any) -> Any:
    if isinstance(given, pd.DataFrame):
        return given.iloc[:, :3].astype(str).to_numpy().tolist()
    return fspath(given) if isinstance(given, PathLike) else given


class Observed(NamedTuple):
    """States as samples by features, with 3 for a gap, and each feature's node and table."""

    states: Indices
    nodes: Indices
    tables: Indices


class Paradigm(Relabelled):
    """Infer each entity's activity in each sample from the tables and a signed pathway.

    Parameters
    ----------
    formula
        Terms to test the activities against, if any.
    pathway
        A file or rows of source, target and kind: "activates", "inhibits", "induces", "represses",
        "component" or "member". PARADIGM's own arrows are read too.
    levels
        What each table measures: "dna", "rna", "protein" or "activity". By default that is taken
        from its name, and is otherwise "activity".
    noise
        The chance that a state departs from its parents' vote.
    learn
        Whether to learn by EM how each table's thirds follow the hidden states.
    """

    pathway: Annotated[str | list[Interaction] | None, BeforeValidator(_plain)] = None
    levels: dict[str, Level] = Field(default_factory=dict)
    noise: float = Field(default=0.01, ge=1e-6, le=0.5)
    learn: bool = True

    @override
    def side_files(self) -> dict[str, Any]:
        return super().side_files() | {"pathway": file_of(self.pathway)}

    @override
    def formulas(self) -> tuple[str, ...]:
        return (self.formula,) if self.formula else ()

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        if self.pathway is None:
            raise InputError("Give the pathway's interactions: --set pathway=FILE.tsv.")
        interactions = interactions_of(self.pathway)
        entities = list(dict.fromkeys(name for own in interactions for name in own[:2]))
        columns, measured = self._measured(entities, data)
        votes, nodes = Pathway.of(interactions, measured)
        if data.n_samples * (size := len(nodes) + len(votes.parents)) > _MOST_CELLS:
            raise InputError(
                f"The pathway makes {size:,} states and arcs, and the limit for {data.n_samples:,} "
                f"samples is {_MOST_CELLS // data.n_samples:,}. Fit its parts one at a time."
            )
        logs, reads = self.logs(data, context)
        values = adjusted(data, logs[:, columns], np.hstack([data.covariates, reads]))
        abundances = np.array([block.holds_abundances for block in data.blocks])[data.table_of]
        zero = abundances & (logs == logs.min(axis=0))  # after any thinning, unlike `present`
        states = thirds(values, np.isnan(logs[:, columns]), zero[:, columns])
        seen = Observed(states, np.array([nodes[own] for own in measured]), data.table_of[columns])
        beliefs, settled, emissions = self.inferred(votes, seen, len(data.blocks))
        prior, steady = votes.beliefs(
            np.zeros((1, len(nodes), 3)), self.noise, votes.no_messages(1)
        )
        if unsettled := int((~(settled & steady)).sum()):
            note(f"Beliefs did not converge in {counted(unsettled, 'sample')}. Raise noise.")
        shown = [nodes[entity, "activity"] for entity in entities]
        activity = activities(beliefs[:, shown], prior[:, shown])
        table = pd.DataFrame(activity, columns=entities)
        table.insert(0, "sample_" if "sample" in entities else "sample", data.samples)
        emission = pd.DataFrame(emissions.reshape(-1, 3), columns=["low", "middle", "high"])
        emission.insert(0, "table", np.repeat([block.name for block in data.blocks], 3))
        emission.insert(1, "state", np.tile([-1, 0, 1], len(data.blocks)))
        convergence = pd.DataFrame({"sample": data.samples, "converged": settled & steady})
        effects, scale = self._effects(entities, activity, data, context)
        return EffectsEstimate(
            effects.assign(converged=not unsettled),
            details={"activities": table, "emissions": emission, "convergence": convergence},
            scales={"activity": scale},
        )

    def _measured(self, entities: list[str], data: Data) -> tuple[list[int], list[tuple[str, str]]]:
        """Return the columns that measure an entity, and the entity and level of each."""
        names, lookup = [block.name for block in data.blocks], Lookup(data.features)
        for name in self.levels.keys() - names:
            raise unknown("table", name, names, "the study")
        levels = [self.levels.get(n) or _USUAL_LEVELS.get(n.lower(), "activity") for n in names]
        note(f"The tables measure: {', '.join(map(' as '.join, zip(names, levels, strict=True)))}.")
        found = [(row, entity) for entity in entities for row in lookup(entity)]
        if not found:
            raise InputError(
                f"No entity of the pathway ({listing(entities, 3)}) is a feature of the study "
                f"({listing(data.features['feature'], 3)}). Name them alike."
            )
        if hidden := [entity for entity in entities if not lookup(entity)]:
            note(f"Not measured, so inferred from their neighbours alone: {listing(hidden)}.")
        return [row for row, _ in found], [(e, levels[data.table_of[row]]) for row, e in found]

    def inferred(self, votes: Votes, seen: Observed, n_tables: int) -> tuple[Matrix, Mask, Matrix]:
        """Return the beliefs, whether they settled, and P(third | state) for each table."""
        (n, count), n_nodes = seen.states.shape, len(votes.rules)
        emissions, messages = np.tile(_FIRST_EMISSION, (n_tables, 1, 1)), votes.no_messages(n)
        cells = (np.arange(n)[:, None] * n_nodes + seen.nodes).ravel()
        kinds, shape = (4 * seen.tables + seen.states).ravel(), (n * n_nodes, 4 * n_tables)
        tally = sparse.csr_array((np.ones(n * count), (cells, kinds)), shape=shape)
        for _ in range(_MOST_ROUNDS):
            logs = np.pad(np.log(emissions).mT, ((0, 0), (0, 1), (0, 0))).reshape(-1, 3)
            evidence = (tally @ logs).reshape(n, n_nodes, 3)
            beliefs = votes.beliefs(evidence, self.noise, messages, _ROUGHLY)[0]
            counts = (tally.T @ beliefs.reshape(-1, 3)).reshape(n_tables, 4, 3)[:, :3].mT
            counts += _PRIOR_SAMPLES * _FIRST_EMISSION
            better = counts / counts.sum(axis=2, keepdims=True)
            if not self.learn or np.abs(better - emissions).max() < _SETTLED:
                break
            emissions = better
        else:
            note(f"EM did not converge in {_MOST_ROUNDS} rounds. Compare with learn=false.")
        return *votes.beliefs(evidence, self.noise, messages), emissions

    def _effects(
        self, entities: list[str], activity: Matrix, data: Data, context: Context
    ) -> tuple[pd.DataFrame, str]:
        if not self.formula:
            rows = effect_rows(entities, "activity", "(spread)", activity.std(axis=0), np.nan)
            return self.with_q_values(rows), "standard deviation of the activity over the samples"
        parts = []
        for draws in self.draws(data, context, len(entities), activity):
            shares, more = draws.shares(), {"direction": draws.signs(), "permuted": draws.permuted}
            share, p_values = shares[:, 0].astype(float), p_of_first(shares)
            parts.append(effect_rows(entities, "activity", draws.term, share, p_values, **more))
        scale = "share of the activity's variance that the term explains"
        return pd.concat(map(self.with_q_values, parts)), scale


def thirds(values: Matrix, missing: Mask, zero: Mask) -> Indices:
    """Return 0, 1 or 2 by rank, and 3 for a gap. Zeros tie, whatever adjustment made of them."""
    ranks = midranks(np.where(missing, np.nan, np.where(zero, -np.inf, values.round(12))))
    places = 3 * (ranks - 0.5) / np.maximum((~missing).sum(axis=0), 1)
    return np.where(missing | ~values.any(axis=0), 3, places).astype(np.int64)


def activities(beliefs: Matrix, prior: Matrix) -> Matrix:
    """Return the log odds ratio to the prior of the winning state, signed; 0 if that is neutral."""

    def log_odds(chances: Matrix) -> Matrix:
        others = np.roll(chances, 1, axis=2) + np.roll(chances, 2, axis=2)
        return np.log(chances.clip(1e-300)) - np.log(others.clip(1e-300))

    down, neutral, up = np.moveaxis(log_odds(beliefs) - log_odds(prior), 2, 0)
    rises, falls = up > np.maximum(down, neutral) + 1e-6, down > np.maximum(up, neutral) + 1e-6
    return np.where(rises, up, np.where(falls, -down, 0.0))


preset(
    "paradigm",
    Paradigm(),
    "Infers the activity of each part of a signed pathway in each sample, and tests it.",
    "After Vaske et al. (2010), Bioinformatics 26:i237.",
)
