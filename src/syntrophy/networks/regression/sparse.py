"""One penalised regression for each response: the lasso and its relatives."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.penalised import Loss, Penalty, Problem, Shape, fit_at
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.graph import Columns, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.networks.graphical.tuning import Penalty as Number
from syntrophy.networks.regression.base import Reads, WithPriors, scored
from syntrophy.networks.regression.evidence import q_values, selected_scores
from syntrophy.networks.regression.groups import check_groups, group_codes
from syntrophy.networks.regression.sides import Batch, Sides, standardised
from syntrophy.networks.regression.strength import (
    ByEbic,
    ByFolds,
    EachAlone,
    Outcome,
    Stability,
    Strength,
    Task,
)
from syntrophy.prepare import Transform

_TASK_RESPONSES, _TASK_CELLS = 128, 2**20
_TABLE_FACTORS = (0.5, 1.0, 2.0)
_MOST_TUNED_TABLES, _MOST_PRODUCTS = 4, 100_000


class SparseRegression(WithPriors):
    """Regress each response on all predictors, with a penalty that leaves few coefficients.

    The estimate is the coefficient, shrunken by the penalty, with both sides at unit variance. For
    a binary or count response it is the log odds, or log mean, per standard deviation.

    Parameters
    ----------
    penalty
        The strength, or a rule that chooses it: "cross-validation", "ebic" or "stability".
    shape
        "lasso", or one that shrinks large coefficients less: "scad", "mcp", "l0.5" or "l0".
    l1_ratio
        Below 1, the rest of the penalty is a ridge, so correlated predictors enter together.
    concavity
        The gamma of SCAD (3.7) or MCP (3). Larger is closer to the lasso.
    groups
        Let predictors enter in groups: those that share a taxonomic rank or other feature column,
        or are clustered by "correlation". "auto" is the family where known, else correlation.
    table_weights
        Factors on the penalty by predictor table, or "tuned" to try 1/2, 1 and 2 for each.
    interactions
        Also offer the products of every two predictors from different tables. Those selected are
        listed in the details, since they are not edges.
    family
        "auto" is binomial for a response with two values, and else Gaussian. With "poisson", counts
        are modelled as they were read.
    fdr
        Fit only the responses that are associated with some predictor at this false discovery
        rate, and keep only the coefficients, or groups, that are significant at it. A penalty that
        predicts best also selects noise. 1 gives the published method.
    """

    penalty: Number | Strength = ByFolds()
    shape: Shape = "lasso"
    l1_ratio: float = Field(default=1, gt=0, le=1)
    concavity: Annotated[float, Field(gt=1, allow_inf_nan=False)] | None = None
    groups: str | None = None
    table_weights: dict[str, Number] | Literal["tuned"] = Field(default_factory=dict)
    interactions: bool = False
    family: Literal["auto", "gaussian", "poisson"] = "auto"

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.shape == "scad" and (self.concavity or 3) <= 2:
            raise InputError("The concavity of SCAD must be above 2.")
        if self.table_weights == "tuned" and not isinstance(self.penalty, EachAlone):
            raise InputError("Tuned table_weights need the penalty 'cross-validation' or 'ebic'.")
        return self

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        if self.family == "poisson" and table.scale == "counts" and name not in self.per_table:
            return Reads()
        return super().transform_for(name, table)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        predicts, responds = self.roles(data)
        sizes = data.features["table"][predicts].value_counts()
        check_groups(self.groups, data)
        if isinstance(self.table_weights, dict):
            for name in self.table_weights.keys() - set(sizes.index):
                raise unknown("table", name, sizes.index, "the predictors")
        elif len(sizes) > _MOST_TUNED_TABLES:
            raise InputError(f"With over {_MOST_TUNED_TABLES} tables, give the table_weights.")
        n_products = sum(int(a) * int(b) for a, b in combinations(sizes, 2))
        if self.interactions and not (
            0 < n_products <= _MOST_PRODUCTS and not (predicts & responds).any()
        ):
            raise InputError(
                "Interactions need two tables of predictors apart from the responses, with at most "
                f"{_MOST_PRODUCTS:,} products; here are {n_products:,}. See filter.top."
            )
        scales = {data.blocks[k].scale for k in data.table_of[responds]}
        if self.family == "poisson" and "counts" not in scales:
            raise InputError("The Poisson family needs a table of counts among the responses.")

    @override
    def regress(self, sides: Sides, context: Context) -> NetworkEstimate:
        given, (sides, is_count) = sides, scored(sides)
        sides = self.screened(sides)
        kept = np.isin(given.responses, sides.responses)
        pairs = self._products(sides)
        x = standardised(sides.x - sides.x.mean(axis=0), sides.x)[0]
        x, groups = (
            np.hstack([x, x[:, pairs[:, 0]] * x[:, pairs[:, 1]]]),
            group_codes(self.groups, sides),
        )
        reads, is_count, trials = given.only(kept).y, is_count[kept], []
        for factors in self._table_factors(sides):
            weights = self.weights(sides) * factors[sides.data.table_of[sides.predictors], None]
            tasks = list(self._tasks(sides, x, groups, reads, is_count, weights))
            trials.append((factors, tasks, self._solve(tasks, sides.data, context)))
        factors, tasks, outcomes = trials[0]
        if len(trials) > 1:
            factors, tasks, outcomes = min(trials, key=lambda trial: _total(trial[2]))
            used = np.unique(sides.data.table_of[sides.predictors])
            chosen = ", ".join(f"{sides.data.blocks[k].name} {factors[k]:g}" for k in used)
            note(f"The factors chosen for the tables' penalties were {chosen}.")

        p, q = sides.allowed.shape
        coef, stability = np.zeros((2, p + len(pairs), q))
        strength, converged = np.full(q, np.nan), np.ones(q, bool)
        for task, (fit, _, share) in zip(tasks, outcomes, strict=True):
            coef[:, task.columns] = fit.coef[:, : len(coef)].T
            strength[task.columns], converged[task.columns] = fit.strength, fit.converged
            if share is not None:
                stability[:, task.columns] = share.T
        names = sides.names(sides.responses)
        if not converged.all():
            note(
                f"The fit of {counted(int(np.sum(~converged)), 'response')} did not converge: "
                f"{listing(names[~converged])}. Raise the penalty, or use the shape 'lasso'."
            )
        details: dict[str, Columns] = {}
        if self.interactions:
            j, k = np.nonzero(coef[p:])
            first, second = sides.names(sides.predictors)[pairs[j].T]
            details["interactions"] = {
                "first": first, "second": second, "response": names[k], "estimate": coef[p + j, k],
            }  # fmt: skip
        edges = self._significant(sides, x, coef, groups)
        if isinstance(self.penalty, Stability):
            return sides.network(coef[:p], edges, details, stability=stability[:p])
        sizes = np.count_nonzero(coef, axis=0)
        details["regressions"] = {"feature": names, "penalty": strength, "predictors": sizes}
        return sides.network(coef[:p], edges, details)

    def _significant(self, sides: Sides, x: Matrix, coef: Matrix, groups: Indices | None) -> Mask:
        """Return which coefficients are edges: the known, the significant, and their groups."""
        selected = coef[: len(sides.predictors)] != 0
        if self.fdr == 1 or not selected.any():
            return selected
        passed = q_values(sides, selected_scores(sides, x, coef) * selected, self.fdr) <= self.fdr
        passed |= self.weights(sides) == 0
        if groups is not None:
            of_group = np.zeros(passed.shape, bool)
            np.logical_or.at(of_group, groups, passed)
            passed = of_group[groups]
        note(
            f"Of the {selected.sum():,} coefficients selected, {(selected & passed).sum():,} were "
            f"significant at a false discovery rate of {self.fdr:g}, and are the edges."
        )
        return selected & passed

    def _solve(self, tasks: list[Task], data: Data, context: Context) -> list[Outcome]:
        if isinstance(self.penalty, Strength):
            return self.penalty.solve(tasks, data, context) if tasks else []
        return [Outcome(fit_at(task.problem, task.penalty, self.penalty)) for task in tasks]

    def _table_factors(self, sides: Sides) -> Iterator[Vector]:
        blocks = sides.data.blocks
        if isinstance(self.table_weights, dict):
            yield np.array([self.table_weights.get(block.name, 1.0) for block in blocks])
            return
        others = np.unique(sides.data.table_of[sides.predictors])[1:]
        for values in product(_TABLE_FACTORS, repeat=len(others)):
            factors = np.ones(len(blocks))
            factors[others] = values
            yield factors

    def _products(self, sides: Sides) -> Indices:
        """Return the positions among the predictors of the two factors of each product."""
        if not self.interactions:
            return np.empty((0, 2), np.int64)
        table = sides.data.table_of[sides.predictors]
        return np.argwhere(table[:, None] < table)

    def _tasks(
        self,
        sides: Sides,
        x: Matrix,
        groups: Indices | None,
        reads: Matrix,
        is_count: Mask,
        weights: Matrix,
    ) -> Iterator[Task]:
        weights = np.vstack([weights, np.ones((x.shape[1] - len(weights), weights.shape[1]))])
        is_binary = sides.is_binary & (self.family == "auto")
        losses: dict[Loss, Mask] = {
            "gaussian": ~(is_binary | is_count), "binomial": is_binary, "poisson": is_count,
        }  # fmt: skip
        size = int(np.clip(_TASK_CELLS // x.shape[1], 1, _TASK_RESPONSES))
        for batch in sides.batches(x=x):
            for loss, uses in losses.items():
                own = np.flatnonzero(uses[batch.columns])
                for start in range(0, len(own), size):
                    part = own[start : start + size]
                    columns = batch.columns[part]
                    problem = Problem(batch.x, batch.y[:, part])
                    if loss != "gaussian":
                        problem = _generalised(loss, batch, x, reads[:, columns], sides.fixed)
                    penalty = self._penalty(weights[:, columns].T, groups, problem.x.shape[1])
                    yield Task(columns, batch.frame, problem, penalty, x.shape[1])

    def _penalty(self, weights: Matrix, groups: Indices | None, width: int) -> Penalty:
        """Return the penalty of ``width`` predictors, of which those without weights are free."""
        if groups is not None:
            groups = np.append(groups, len(groups) + np.arange(width - len(groups)))
        weights = np.pad(weights, ((0, 0), (0, width - weights.shape[1])))
        return Penalty(self.shape, self.l1_ratio, self.concavity, weights, groups)


def _generalised(loss: Loss, batch: Batch, x: Matrix, y: Matrix, fixed: Matrix) -> Problem:
    """Return the problem with the covariates as predictors, since they cannot be projected out."""
    if loss == "binomial":
        y = 1.0 * (y == np.fmax.reduce(y, axis=0))
    return Problem(batch.frame.of(np.hstack([x, fixed])), batch.frame.of(y), loss)


def _total(outcomes: list[Outcome]) -> float:
    return sum(float(outcome.score.sum()) for outcome in outcomes if outcome.score is not None)


_LASSO = "Tibshirani (1996), J R Stat Soc B 58:267."
_SCAD = "Fan and Li (2001), J Am Stat Assoc 96:1348."
_MCP = "Zhang (2010), Ann Stat 38:894."
_GROUPS = "Yuan and Lin (2006), J R Stat Soc B 68:49."
for _name, _title, _method, _citation in [
    ("lasso", "the lasso", SparseRegression(), _LASSO),
    (
        "elastic-net",
        "the elastic net, which keeps correlated predictors together",
        SparseRegression(l1_ratio=0.5),
        "Zou and Hastie (2005), J R Stat Soc B 67:301.",
    ),
    ("scad", "the SCAD penalty", SparseRegression(shape="scad"), _SCAD),
    ("mcp", "the minimax concave penalty", SparseRegression(shape="mcp"), _MCP),
]:
    preset(_name, _method, f"Each response's predictors, by {_title}.", _citation)
    preset(
        f"group-{_name}",
        _method.model_copy(update={"groups": "auto"}),
        f"Each response's families or clusters of predictors, by {_title.partition(',')[0]}.",
        f"{_GROUPS} {_citation}",
    )
preset(
    "l0",
    SparseRegression(shape="l0", penalty=ByEbic()),
    "Each response's predictors, by a penalty on their number.",
    "After Qin et al. (2014), Methods 67:294.",
)
preset(
    "l-half",
    SparseRegression(shape="l0.5", penalty=ByEbic()),
    "Each response's predictors, by a penalty on the square roots of their coefficients (L0.5).",
    "Xu et al. (2012), IEEE Trans Neural Netw Learn Syst 23:1013.",
)
preset(
    "block-lasso",
    SparseRegression(table_weights="tuned"),
    "The lasso on several tables of predictors, each with a penalty of its own.",
    "Boulesteix et al. (2017), Comput Math Methods Med 2017:7691937.",
)
preset(
    "stability-lasso",
    SparseRegression(penalty=Stability(), fdr=1),
    "The lasso's edges that recur in halves of the study, with at most one false edge expected.",
)
