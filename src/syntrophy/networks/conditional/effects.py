"""Which of the selected effects of other tables are edges.

The lasso predicts each feature from the other tables alone. So it also selects what acts on a
feature's neighbours, and what moves the shares of all taxa by acting on an abundant one.
"""

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph
from syntrophy.networks.bayesian.variables import Variables
from syntrophy.networks.conditional.given import only_features

_FALSE_SHARE, _RIDGE = 0.05, 1e-6


def direct_effects(
    data: Data, effects: Matrix, children: Indices, causes: Indices, within: Graph, workers: int
) -> tuple[Indices, Indices, Vector]:
    """Return the cause, child and size of the effects that hold given the child's other edges.

    ``effects`` has a row for each of the ``children`` and a column for each of the ``causes``,
    which are columns of the data, as are the nodes of the network ``within`` the children.
    """
    row, column = np.nonzero(effects * ~data.absent[children, None])
    child, cause = children[row], causes[column]
    passed: Mask = np.zeros(len(child), bool)
    if len(child):
        kept = np.array([block.compositional for block in data.blocks])[data.table_of]
        kept[children] = kept[cause] = True
        nodes, place = Variables.of(only_features(data, kept), True, workers), np.cumsum(kept) - 1
        level = _FALSE_SHARE * len(child) / effects.size
        inflation = nodes.inflation(nodes.alphas(level))
        for feature in np.unique(child):
            own = child == feature
            near = np.union1d(
                within.target[within.source == feature], within.source[within.target == feature]
            )
            model = place[np.r_[feature, cause[own], near]]
            inverse = np.linalg.inv(nodes.corr[np.ix_(model, model)] + _RIDGE * np.eye(len(model)))
            squares = inverse[0] ** 2 / (inverse[0, 0] * inverse.diagonal())
            needed = nodes.critical(level, len(model) - 2) * inflation[model[0], model]
            passed[own] = (squares > -np.expm1(-needed))[1 : 1 + own.sum()]
    return cause[passed], child[passed], effects[row, column][passed]
