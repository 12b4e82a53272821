"""The Bayesian joint graphical model, which learns how related the groups are."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
from typing_extensions import override

from syntrophy._solvers.graphical.refit import refitted
from syntrophy._solvers.graphical.related_graphs import Chain, sample_graphs
from syntrophy.core.data import Data
from syntrophy.core.graph import Columns, Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.measures.correlation import cosines
from syntrophy.networks.closure import open_residuals
from syntrophy.networks.joint.together import Together
from syntrophy.networks.sampled import Sampled, convergence
from syntrophy.prepare.adjust import residuals


class BayesianJoint(Together, Sampled):
    """Link the pairs that are more likely edges than not, under a prior that relates the groups."""

    tag = "joint-bayesian"
    citation = (
        "After Lin, Wang, Yang and Zhao (2017), Biometrics 73:769; "
        "Peterson, Stingo and Vannucci (2015), J Am Stat Assoc 110:159."
    )
    max_groups = 5
    max_features = 1_000

    @override
    def estimate_together(
        self, parts: Sequence[Data], names: Sequence[str], context: Context
    ) -> list[NetworkEstimate]:
        adjusted, found = [residuals(p) for p in parts], [p.occurrences > 0 for p in parts]
        corr = np.array([cosines(open_residuals(part)) for part in parts])
        dof = np.array([max(one.dof, 1) for one in adjusted], float)
        chains, verdict = self.run(partial(sample_graphs, corr, dof), _judge, context)
        chances = np.mean([chain.probability for chain in chains], axis=0)
        details = {"convergence": verdict}
        if len(parts) > 1:
            gamma = np.vstack([chain.relatedness for chain in chains])
            first, second = np.array(list(combinations(names, 2)), object).T
            details["relatedness"] = {
                "first": first,
                "second": second,
                "probability": np.mean(gamma > 0, axis=0),
                "strength": gamma.mean(axis=0),
            }
        estimates = []
        for own, probability, has in zip(corr, chances, found, strict=True):
            likely = Graph.from_matrix(probability, (probability > 0.5) & has[:, None] & has)
            ends = likely.source, likely.target
            graph = Graph(len(own), *ends, refitted(own[None], np.ones(1), *ends)[1])
            estimates.append(
                NetworkEstimate(graph, {"probability": likely.estimate}, details=details)
            )
        return estimates


def _judge(chains: list[Chain]) -> Columns:
    traces = np.array([chain.n_edges for chain in chains])
    return convergence(traces, np.array([chain.probability for chain in chains]))


preset(
    "joint-bayesian",
    BayesianJoint(),
    "Posterior probabilities of each group's edges, and of the groups being related.",
)
