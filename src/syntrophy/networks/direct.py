"""The default method: tests of direct association between censored normal scores."""

import numpy as np
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._solvers.lasso import Coefficients, lasso_rows
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.networks.base import NetworkMethod
from syntrophy.prepare import Filter, Transform
from syntrophy.prepare.adjust import residuals, unit_columns
from syntrophy.prepare.scores import CensoredScores


class Direct(NetworkMethod):
    """Test each pair for an association that no other feature explains.

    Parameters
    ----------
    fdr
        The false discovery rate: pairs with a q-value up to this become edges.
    """

    citation = "Liu (2013), Ann Stat 41:2948."

    filter: Filter = Filter(min_samples=3)
    transform: Transform = CensoredScores()
    continuous: Transform = CensoredScores()
    fdr: float = Field(default=0.05, gt=0, le=1)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        n, p = data.values.shape
        reliability = np.minimum(np.nanvar(data.values, axis=0), 1)
        adjusted, dof = residuals(data)
        start = unit_columns(adjusted) * np.sqrt(n)
        closed = np.zeros(p)
        for block in data.blocks:
            closed[block.columns] = block.compositional
        loading, precision, coef = np.sqrt(reliability) * closed, np.eye(p), Coefficients.zeros(p)
        penalty = 1.25 * np.sqrt(np.log(p) / n)
        for _ in range(4):
            weight = precision @ loading
            total = max(loading @ weight, 1e-9)
            scores = start - np.outer(start @ weight, loading / total)
            corr = scores.T @ scores / n
            corr += np.outer(loading, loading) / max(total, 0.2 * loading @ loading)
            spread = np.sqrt(np.maximum(np.diag(corr), 1e-12))
            corr /= np.outer(spread, spread)
            np.fill_diagonal(corr, 1)
            coef, _ = lasso_rows(corr, penalty, coef, tol=1e-5)
            slopes = np.zeros((p, p))
            used = np.arange(coef.value.shape[1]) < coef.size[:, None]
            slopes[np.nonzero(used)[0], coef.predictor[used]] = coef.value[used]
            contrast = np.eye(p) - slopes
            left = contrast @ corr @ contrast.T
            variance = np.diag(left)
            precision = contrast / variance[:, None]
            precision = (precision + precision.T) / 2 / np.outer(spread, spread)
        scale = np.sqrt(np.outer(variance, variance))
        statistic = (left + slopes * variance + (slopes * variance).T) / scale
        unshrunk = slopes + penalty * np.sign(slopes)
        leak = (unshrunk * (1 / np.maximum(reliability, 0.25) - 1)) @ unshrunk.T / scale
        sign = np.sign(statistic)
        statistic = sign * np.maximum(np.abs(statistic) - np.maximum(sign * leak, 0), 0)
        errors = unit_columns((scores / spread) @ contrast.T) * np.sqrt(n)
        sizes = np.column_stack([np.ones(n), data.size_factors, data.size_factors**2])
        fitted = sizes @ np.linalg.lstsq(sizes, errors**2)[0]
        t = np.abs(statistic) * np.sqrt(dof / np.maximum(fitted.T @ fitted / n, 1))
        skew = (errors**3).mean(axis=0)
        skew = sign * np.outer(skew, skew) / np.sqrt(n)
        tail = special.ndtr(-t)
        heavy = (skew > 1e-3) & (t > 1)
        shape = 4 / skew[heavy] ** 2
        gamma_tail = special.gammaincc(shape, shape + t[heavy] * np.sqrt(shape))
        tail[heavy] = np.maximum(tail[heavy], gamma_tail)
        source, target = np.triu_indices(p, 1)
        p_values = np.minimum(2 * tail[source, target], 1)
        q_values = benjamini_hochberg(p_values)
        kept = q_values <= self.fdr
        source, target = source[kept], target[kept]
        partial = np.clip(statistic, -1, 1)
        return NetworkEstimate(
            Graph(p, source, target, partial[source, target]),
            {"p_value": p_values[kept], "q_value": q_values[kept]},
            association=partial,
            evidence=-sign * special.ndtri(np.maximum(tail, 1e-300)),
        )


preset(
    "direct",
    Direct(),
    "Direct associations with a controlled false discovery rate. The default.",
)
