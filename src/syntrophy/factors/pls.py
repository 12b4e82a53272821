"""Partial least squares: between tables, or towards an outcome."""

from dataclasses import replace

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.low_rank.axes import side_by_side
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.factors.base import Columns, Found, factor_columns, require_tables
from syntrophy.factors.linking import linked
from syntrophy.factors.outcome import Outcome
from syntrophy.factors.preparation import Tables
from syntrophy.factors.principal import Validated, table_weight
from syntrophy.factors.sparsity import Sparsity, covariance_recipe
from syntrophy.factors.stepwise import Stepper, Steps
from syntrophy.prepare.traits import Names


class Supervised(Validated):
    """A method whose factors predict an outcome.

    Parameters
    ----------
    outcome
        The metadata column to predict: a number, or classes.
    responses
        The tables to predict, instead.
    classes
        Whether to take the outcome's values as classes even if they are numbers.
    """

    outcome: str | None = None
    responses: Names = ()
    classes: bool = False

    @property
    def needs_outcome(self) -> bool:
        """Whether the method can do nothing without something to predict."""
        return True

    @override
    def metadata_columns(self) -> tuple[str, ...]:
        return (self.outcome,) if self.outcome else ()

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        names = [block.name for block in data.blocks]
        if self.outcome and self.responses:
            raise InputError("Set either outcome, to a column, or responses, to tables; not both.")
        require_tables(self.responses, data)
        if len(names) > 1 and set(names) <= set(self.responses):
            raise InputError("Every table is a response. Leave at least one to predict them.")
        if not self.outcome and (len(names) < 2 or (self.needs_outcome and not self.responses)):
            table = "" if self.classes else " Or give a second table, and name it in responses."
            raise InputError(f"Say what to predict: --set outcome=COLUMN, of the metadata.{table}")

    def outcome_of(self, tables: Tables, data: Data) -> Outcome:
        """Return the metadata column, or the tables, that are to be predicted."""
        if self.outcome:
            return Outcome.of(self.outcome, data.metadata[self.outcome], classes=self.classes)
        pairs = zip(tables.names, tables.values, strict=True)
        ids = data.features["feature"][data.features["table"].isin(self.responses)]
        return Outcome(side_by_side([t for n, t in pairs if n in self.responses]), ids.tolist())

    def predictors(self, tables: Tables) -> tuple[Matrix, Vector]:
        """Return the other tables, joined with equal variances, and every feature's weight."""
        own = dict(zip(tables.names, tables.values, strict=True))
        several = len(own.keys() - set(self.responses)) > 1
        weights = {
            name: table_weight(table, "total" if several else "none") * (name not in self.responses)
            for name, table in own.items()
        }
        joined = side_by_side([own[n] if w == 1 else own[n] * w for n, w in weights.items() if w])
        return joined, np.repeat(list(weights.values()), [table.shape[1] for table in own.values()])


class PLS(Supervised):
    """Find the scores that covary most with an outcome or another table (partial least squares).

    With neither outcome nor responses, the tables are treated alike (the canonical mode).

    Parameters
    ----------
    sparsity
        Whether, and how, to leave features out.
    orthogonal
        Gather all that predicts the outcome in the first factor, and leave the others
        uncorrelated with it. The outcome must be a number or two classes.
    """

    sparsity: Sparsity | None = None
    orthogonal: bool = False

    @property
    @override
    def links_tables(self) -> bool:
        return not self.outcome

    @property
    @override
    def needs_outcome(self) -> bool:
        return self.classes or self.orthogonal

    def steps(self, pair: Tables, context: Context) -> Steps:
        """Find the factors by which the first table predicts the second."""
        dense = (1,) if self.outcome else ()
        recipe = covariance_recipe(pair, self.sparsity, "regression", dense=dense)
        return Stepper(pair, recipe, self, context).run()

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        if not (self.outcome or self.responses):
            recipe = covariance_recipe(tables, self.sparsity, "scores")
            return linked(Stepper(tables, recipe, self, context).run(), tables)
        outcome = self.outcome_of(tables, data)
        if self.orthogonal and (self.sparsity or len(outcome.names) > 1 + bool(self.outcome)):
            raise InputError(
                "Orthogonal PLS takes all features, and an outcome that is one number or two "
                "classes. Use 'pls-da' or 'sparse-pls-da'."
            )
        target, spread = outcome.values, np.ones(len(outcome.names))
        if self.outcome:
            target, spread = outcome.standardised(tables.regressors)
        joined, weights = self.predictors(tables)
        first = "+".join(name for name in tables.names if name not in self.responses)
        pair = tables.holding([joined, target], [first, "+".join(self.responses) or "outcome"])
        steps = self.steps(pair, context)
        scores, held_out, columns = (
            steps.scores[0],
            steps.held_out[0],
            facts(steps, outcome, spread),
        )
        loadings, projection = np.zeros((2, len(weights), scores.shape[1]))
        loadings[weights > 0], projection[weights > 0] = steps.weights[0], steps.rotations[0]
        if self.responses:
            loadings[weights == 0] = steps.weights[1]
        found = Found(
            scores,
            loadings,
            projection * weights[:, None],
            columns,
            dict(zip(pair.names, steps.scores, strict=True)) if self.responses else {},
            {"held_out_scores": held_out},
        )
        if self.orthogonal:
            found = _orthogonal(found, steps, target, side_by_side(tables.values), self.components)
        found = found.oriented()
        slopes = np.linalg.lstsq(found.scores, target * spread)[0].T.astype(np.float64)
        centres = {"outcome": outcome.names, "centre": outcome.values.mean(axis=0)}
        return replace(
            found, details={**steps.details, "outcome": centres | factor_columns(slopes)}
        )


def facts(steps: Steps, outcome: Outcome, spread: Vector) -> Columns:
    """Return what is known of each factor, with the held-out accuracy if there are classes."""
    columns = {"supported": steps.columns["supported"], **steps.columns}
    if outcome.codes is not None:
        # Dividing by a class's share undoes the advantage of being common.
        scale = spread / outcome.values.mean(axis=0)
        predicted = [(steps.residuals[0] - left) * scale for left in steps.residuals[1:]]
        columns["held_out_accuracy"] = np.array(list(map(outcome.balanced_accuracy, predicted)))
    return columns


def _orthogonal(
    found: Found, steps: Steps, target: Matrix, values: Matrix, asked: int | None
) -> Found:
    """Turn PLS factors into those of O-PLS, which span the same space (Kemsley and Tapp 2009)."""
    assert found.projection is not None
    count, supported = found.scores.shape[1], found.columns["supported"]
    used = count if asked else max(int(supported.sum()), 1)
    direction = target[:, -1]
    # Each later weight vector of PLS gives one orthogonal factor; then the first is taken again.
    order = [*range(1, used), 0, *range(used, count)]
    raw = np.linalg.lstsq(steps.rotations[0], steps.weights[0])[0]
    basis, triangle = np.linalg.qr(found.scores @ raw[:, order])
    turn = np.linalg.lstsq(found.scores, basis * np.diag(triangle))[0][:, np.argsort(order)]
    scores, held_out = found.scores @ turn, steps.held_out[0] @ turn
    predicted = (steps.residuals[0] - steps.residuals[used])[:, -1]
    held_out[:, 0] = predicted * (scores[:, 0] @ scores[:, 0]) / (scores[:, 0] @ direction)
    first = {
        "correlation": abs(np.corrcoef(scores[:, 0], direction)[0, 1]),
        "held_out_correlation": np.corrcoef(predicted, steps.residuals[0][:, -1])[0, 1],
        "p_value": found.columns["p_value"][0],
    }
    first |= {name: own[used - 1] for name, own in found.columns.items() if name not in first}
    columns = {name: np.r_[value, np.full(count - 1, np.nan)] for name, value in first.items()}
    return Found(
        scores,
        values.T @ scores / (scores**2).sum(axis=0),
        found.projection @ turn,
        {"supported": supported} | {k: v for k, v in columns.items() if k != "supported"},
        by_sample={"held_out_scores": held_out},
    )


_WOLD = "Wold, Sjöström and Eriksson (2001), Chemom Intell Lab Syst 58:109."
preset("pls", PLS(), "Partial least squares between tables, or towards an outcome.", _WOLD)
preset(
    "sparse-pls",
    PLS(sparsity=Sparsity()),
    "Partial least squares on a few features, between tables or towards an outcome.",
    "Lê Cao et al. (2008), Stat Appl Genet Mol Biol 7:35.",
)
preset(
    "pls-da",
    PLS(classes=True),
    "The directions that separate classes, with their held-out accuracy.",
    "Barker and Rayens (2003), J Chemom 17:166.",
)
preset(
    "sparse-pls-da",
    PLS(classes=True, sparsity=Sparsity()),
    "The few features that separate classes, with their held-out accuracy.",
    "Lê Cao, Boitard and Besse (2011), BMC Bioinformatics 12:253.",
)
preset(
    "opls",
    PLS(orthogonal=True),
    "Orthogonal PLS: one factor predicts the outcome, and the others are unrelated to it.",
    "Trygg and Wold (2002), J Chemom 16:119.",
)
