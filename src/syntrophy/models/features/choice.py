"""Fit several count models to each taxon, and keep the one that fits best."""

from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.method import preset
from syntrophy.models.abundances import Abundances
from syntrophy.models.base import FeatureModel, rows
from syntrophy.models.features.inference import Inference, Test
from syntrophy.models.features.regression import Regression, measures_of_fit

_MODELS: dict[str, tuple[Any, Any]] = {
    "poisson": ("poisson", "none"),
    "nb": ("nb", "none"),
    "zip": ("poisson", "inflated"),
    "zinb": ("nb", "inflated"),
    "hurdle-poisson": ("poisson", "hurdle"),
    "hurdle-nb": ("nb", "hurdle"),
}
_NESTED = {
    *(("poisson", larger) for larger in ("nb", "zip", "zinb")),
    *[("nb", "zinb"), ("zip", "zinb"), ("hurdle-poisson", "hurdle-nb")],
}


class BestFit(FeatureModel):
    """Fit Poisson and negative binomial models, plain, inflated and with a hurdle; keep the best.

    Parameters
    ----------
    criterion
        What decides between them.
    depth_term, test
        As in ``Regression``.
    """

    criterion: Literal["aic", "bic"] = "bic"
    depth_term: bool = True
    test: Test = "score"

    def _models(self) -> dict[str, Regression]:
        shared = {name: value for name, value in self if name != "criterion"}
        return {name: Regression(family=f, zeros=z, **shared) for name, (f, z) in _MODELS.items()}

    @override
    def check(self, data: Data) -> None:
        self._models()["nb"].check(data)

    @override
    def fit_some(self, some: Abundances, data: Data) -> EffectsEstimate:
        models = self._models()
        fits = {
            name: [Inference(one, self.test) for one in model.components(some, data)]
            for name, model in models.items()
        }
        measures = {name: measures_of_fit(some, own) for name, own in fits.items()}
        costs = np.nan_to_num([own[self.criterion] for own in measures.values()], nan=np.inf)
        best, chosen = costs.argmin(axis=0), []
        for k, (name, model) in enumerate(models.items()):
            if len(places := np.flatnonzero(best == k)):
                chosen.append((name, model.fit_some(some.take(places), data)))
        effects, tests, features = (
            pd.concat(getattr(own, table).assign(model=name) for name, own in chosen)
            for table in ("effects", "tests", "features")
        )
        shown = ("log_likelihood", "aic", "bic", "observed_zeros", "expected_zeros")
        compared = (
            {"model": name, "chosen": best == k} | {key: own[key] for key in shown}
            for k, (name, own) in enumerate(measures.items())
        )
        return EffectsEstimate(
            effects,
            tests if len(tests) else pd.DataFrame(),
            features,
            {"models": rows(some, compared), "vuong": _vuong_tests(some, fits)},
            {"count": "log fold change", "zero": "log odds of a zero"},
        )


def _vuong_tests(some: Abundances, fits: dict[str, list[Inference]]) -> pd.DataFrame:
    pointwise, sizes = {}, {}
    for name, own in fits.items():
        sizes[name] = sum(fit.full.n_parameters for fit in own)
        pointwise[name] = np.sum(
            [
                np.where(fit.full.converged[:, None], np.asarray(fit.full.pointwise), np.nan)
                for fit in own
            ],
            axis=0,
        )
    blocks = []
    for one, other in combinations(fits, 2):
        z, z_aic, z_bic = vuong(
            pointwise[one] - pointwise[other], sizes[one] - sizes[other], len(some.values)
        )
        p_value = np.nan if (one, other) in _NESTED else 2 * special.ndtr(-np.abs(z_aic))
        blocks.append(
            {
                "model": one,
                "against": other,
                "z": z,
                "z_aic": z_aic,
                "z_bic": z_bic,
                "p_value": p_value,
            }
        )
    return rows(some, blocks)


def vuong(gains: Matrix, extra_parameters: int, n_samples: int) -> list[Vector]:
    """Return Vuong's statistic plain, and with AIC's and BIC's charge for further parameters.

    ``gains`` holds, for each feature, the differences in log-likelihood of the independent units.
    """
    spread = gains.std(axis=1, ddof=1) * np.sqrt(gains.shape[1])
    spread = np.where(spread > 1e-3, spread, np.nan)  # else the two fits are the same
    charges = extra_parameters * np.array([0, 1, np.log(n_samples) / 2])
    return [(gains.sum(axis=1) - charge) / spread for charge in charges]


preset(
    "best-fit",
    BestFit(),
    "For each taxon the best of six count models by BIC, with AIC and Vuong's tests.",
    "Xu et al. (2015), PLoS One 10:e0129606. Vuong (1989), Econometrica 57:307.",
)
