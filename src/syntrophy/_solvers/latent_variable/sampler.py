"""Chains of the whole model: negative binomial counts, with structural zeros or without."""

import numpy as np
from scipy import special

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.latent_variable.families import Families
from syntrophy._solvers.latent_variable.layer import Layer
from syntrophy._solvers.latent_variable.observations import Indicators, NegativeBinomial

Draws = dict[tuple[str, str], Matrix]
"""By part and kind of unknown: chains by sweeps by its own axes."""

COUNT_SPREAD, ZERO_SPREAD = 3.0, 1.5


class Sampler:
    """Counts have taxa in rows; ``designs`` are X, and W with its intercept."""

    def __init__(
        self,
        counts: Matrix,
        sizes: Vector,
        designs: tuple[Matrix, Matrix],
        families: Families,
        chains: int,
        rng: np.random.Generator,
        *,
        inflated: bool,
    ) -> None:
        self.rng, sizes = rng, sizes - sizes.mean()
        offset = sizes + np.log((counts / np.exp(sizes)).mean(axis=1, keepdims=True) + 1e-3)
        self.seen = NegativeBinomial(counts, offset, rng.uniform(0.2, 1, (chains, len(counts))))
        guess = np.log(counts + 0.5) - sizes
        self.layers = {"count": Layer(guess, designs, families, COUNT_SPREAD, chains, rng)}
        if inflated:
            self.layers["zero"] = Layer(
                1.0 * (counts == 0), designs, families, ZERO_SPREAD, chains, rng
            )

    def sweep(self, *, tune: bool = False) -> None:
        """Move every unknown once. Only a warm-up may ``tune`` the moves."""
        seen, count, rng = self.seen, self.layers["count"], self.rng
        if zero := self.layers.get("zero"):
            chance = special.expit(zero.linear - seen.log_zero(count.linear)) * (seen.counts == 0)
            seen.used = rng.random(chance.shape) >= chance
            zero.sweep(Indicators(~seen.used, zero.linear, rng), tune=tune)
        seen.move_sizes(count.linear, rng, tune=tune)
        seen.augment(count.linear, rng, tune=tune)
        count.sweep(seen, tune=tune)

    def state(self) -> Draws:
        """Return a copy of the unknowns that are reported."""
        state = {("count", "size"): self.seen.sizes[..., 0].copy()}
        for part, layer in self.layers.items():
            kinds = ["effects", "loadings", "direct", *["own_sd"] * layer.families.repeated]
            state |= {(part, kind): getattr(layer, kind).copy() for kind in kinds}
            state[part, "variances"] = layer.families.variances(layer.roots)
        return state


def stacked(states: list[Draws]) -> Draws:
    """Join the states, and turn each one's latent variable so that most taxa load on it upwards."""
    draws = {key: np.stack([state[key] for state in states], axis=1) for key in states[0]}
    for part in {part for part, _ in draws}:
        loadings = draws[part, "loadings"]
        axis = np.linalg.eigh(np.tensordot(loadings, loadings, ([0, 1], [0, 1])))[1][:, -1]
        signs = np.where(loadings @ axis * axis.sum() < 0, -1, 1)[..., None]
        loadings *= signs
        draws[part, "effects"] *= signs
    return draws
