"""One part of the model, the counts or the zeros, and the moves that sample it.

    predictor = direct coefficients' W + loading * latent + the subject's own effect on the taxon
    latent = effects' X + family + genes + subject's level and slope + standard normal noise

Plain Gibbs steps creep along the directions that leave the predictor as it is. Each of those has
a move of its own here, which only the priors constrain.
"""

import numpy as np

from syntrophy._arrays import Mask, Matrix
from syntrophy._solvers.latent_variable.families import Families
from syntrophy._solvers.latent_variable.observations import Observations
from syntrophy._solvers.latent_variable.steps import accepted, gaussian, tuned
from syntrophy._solvers.regression.mixed import Grouping

_EFFECT_SD = _ROOT_SD = 2.0  # in units of the latent variable's noise


class Layer:
    """The unknowns of one part. ``spread`` is the prior SD of all that acts on the predictor."""

    def __init__(
        self,
        guess: Matrix,
        designs: tuple[Matrix, Matrix],
        families: Families,
        spread: float,
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        (self.x, self.w), self.families, self.spread, self.rng = designs, families, spread, rng
        self.subjects, (taxa, n) = Grouping(families.subjects), guess.shape
        left, sizes, right = np.linalg.svd(guess - guess.mean(axis=1)[:, None], False)
        # The chains start apart, around the first principal component.
        self.latent = right[0] * np.sqrt(n) + rng.normal(0, 0.5, (chains, n))
        self.loadings = left[:, 0] * sizes[0] / np.sqrt(n) * rng.uniform(0.2, 1, (chains, taxa))
        self.direct = rng.normal(0, 0.3, (chains, taxa, self.w.shape[1]))
        self.effects = np.zeros((chains, self.x.shape[1]))
        self.own_sd = rng.uniform(0.3, 1, (chains, taxa))
        self.own = rng.normal(0, 0.3 * families.repeated, (chains, taxa, len(self.subjects.sizes)))
        self.roots = rng.normal(0, 0.7, (chains, len(families.names)))
        self._muting = np.full((chains, 1), 0.2)
        self._steps, self._turn = np.full(self.roots.shape, 0.5), 0
        self._precision = np.linalg.inv(families.covariance(self.roots))
        self._joined = np.moveaxis(families.gather(np.hstack([self.x, -self.w]).T), 0, -1)
        means = self.subjects.sums(self.w) / self.subjects.sizes[:, None]
        self._steady = np.isclose(means[families.subjects], self.w).all(axis=0)
        self._steady_columns = means[:, self._steady]
        self.linear = self.direct @ self.w.T + self.loadings[..., None] * self.latent[:, None]
        self.linear += self.own[..., families.subjects]

    def sweep(self, seen: Observations, *, tune: bool) -> None:
        """Move every unknown once."""
        self._excess = seen.excess(self.linear)
        self._move_latent(seen)
        self._move_taxa(seen)
        self._push_effects(seen)
        self._mute_noise(seen, tune)
        if self.families.repeated:
            self._move_own(seen)
            self._trade_own()
        self._move_effects()
        self._rescale()
        for _ in range(min(self.roots.shape[1], 3)):
            self._move_a_root(tune)

    def _left(self) -> Matrix:
        return self.families.gather(self.latent - self.effects @ self.x.T)[..., None]

    def _by_subject(self, cells: Matrix) -> Matrix:
        return self.subjects.sums(cells.T).T

    def _keep(self, taken: Mask, linear: Matrix, excess: Matrix) -> None:
        np.copyto(self.linear, linear, where=taken)
        np.copyto(self._excess, excess, where=taken)

    def _move_latent(self, seen: Observations) -> None:
        families, loadings = self.families, self.loadings[:, None]
        slope = (loadings @ (seen.pulls - seen.weights * self.linear))[:, 0]
        bend = families.gather((loadings**2 @ seen.weights)[:, 0])
        precision = self._precision + bend[..., None] * np.eye(bend.shape[-1])
        pull = families.gather(slope) - (self._precision @ self._left())[..., 0]
        change = families.scatter(gaussian(precision, pull, self.rng))
        linear = self.linear + loadings.mT * change[:, None]
        excess = seen.excess(linear)
        gain = families.gather((excess - self._excess).sum(axis=1)).sum(axis=2)
        taken = accepted(gain, self.rng)[:, families.families]
        self.latent += taken * change
        self._keep(taken[:, None], linear, excess)

    def _move_taxa(self, seen: Observations) -> None:
        """Regress each taxon on W, on the latent variable, and on its standardised own effects."""
        k, unit = self.w.shape[1], self.own / self.own_sd[..., None]
        columns = np.empty((*self.own_sd.shape, k + 2, len(self.w)))
        columns[:, :, :k], columns[:, :, k] = self.w.T, self.latent[:, None]
        columns[:, :, -1] = unit[..., self.families.subjects]
        precision = columns * seen.weights[:, :, None] @ columns.mT + np.eye(k + 2) / self.spread**2
        coef = gaussian(precision, (columns @ seen.pulls[..., None])[..., 0], self.rng)
        linear = (coef[:, :, None] @ columns)[:, :, 0]
        excess = seen.excess(linear)
        taken = accepted((excess - self._excess).sum(axis=2), self.rng)
        self.direct[taken], self.loadings[taken] = coef[taken, :k], coef[taken, k]
        self.own[taken], self.own_sd[taken] = (unit * coef[..., -1:])[taken], abs(coef[taken, -1])
        self._keep(taken[..., None], linear, excess)

    def _push_effects(self, seen: Observations) -> None:
        """Move the effects and the latent together, which mixes well if the loadings are weak."""
        loadings, x = self.loadings[:, None], self.x
        slope = (loadings @ (seen.pulls - seen.weights * self.linear))[:, 0]
        precision = x.T * (loadings**2 @ seen.weights) @ x + np.eye(x.shape[1]) / _EFFECT_SD**2
        change = gaussian(precision, slope @ x - self.effects / _EFFECT_SD**2, self.rng)
        linear = self.linear + loadings.mT * (change @ x.T)[:, None]
        excess = seen.excess(linear)
        taken = accepted((excess - self._excess).sum(axis=(1, 2)), self.rng)[:, None]
        self.effects += taken * change
        self.latent += taken * change @ x.T
        self._keep(taken[..., None], linear, excess)

    def _mute_noise(self, seen: Observations, tune: bool) -> None:
        """Stretch all of the latent but its noise, and shrink the loadings alike."""
        rng, precision, left = self.rng, self._precision, self._left()
        root = np.linalg.cholesky((1 + 1e-9) * np.eye(precision.shape[-1]) - precision)
        noise = precision @ left + root @ rng.standard_normal(left.shape)
        noise = self.families.scatter(noise[..., 0])
        stretch = np.exp(self._muting * rng.standard_normal(self._muting.shape))
        change = (self.loadings * (1 / stretch - 1))[..., None] * noise[:, None]
        linear = self.linear + change
        excess = seen.excess(linear)
        cells = change * (seen.pulls - seen.weights * (linear - change / 2)) + excess - self._excess
        grown = np.hstack([self.effects / _EFFECT_SD, self.roots / _ROOT_SD])
        cost = (grown**2 * (stretch**2 - 1) / 2 - np.log(stretch)).sum(axis=1)
        shrunk = self.loadings / self.spread
        cost += (shrunk**2 * (stretch**-2 - 1) / 2 + np.log(stretch)).sum(axis=1)
        taken = accepted(cells.sum(axis=(1, 2)) - cost, rng)[:, None]
        stretch = np.where(taken, stretch, 1)
        self.latent = noise + stretch * (self.latent - noise)
        self.effects, self.roots = self.effects * stretch, self.roots * stretch
        self.loadings = self.loadings / stretch
        self._precision = np.linalg.inv(self.families.covariance(self.roots))
        self._keep(taken[..., None], linear, excess)
        self._muting = tuned(self._muting, taken) if tune else self._muting

    def _move_own(self, seen: Observations) -> None:
        prior, codes = self.own_sd[..., None] ** -2, self.families.subjects
        precision = self._by_subject(seen.weights) + prior
        pull = self._by_subject(seen.pulls - seen.weights * self.linear) - prior * self.own
        change = gaussian(precision[..., None, None], pull[..., None], self.rng)[..., 0]
        linear = self.linear + change[..., codes]
        excess = seen.excess(linear)
        taken = accepted(self._by_subject(excess - self._excess), self.rng)
        self.own += taken * change
        self._keep(taken[..., codes], linear, excess)

    def _trade_own(self) -> None:
        """Trade the own effects against direct coefficients and the latent; then draw their SD."""
        families, rng, prior = self.families, self.rng, self.own_sd[..., None] ** -2
        columns = self._steady_columns
        precision = prior[..., None] * (columns.T @ columns)
        precision += np.eye(columns.shape[1]) / self.spread**2
        pull = prior * self.own @ columns - self.direct[..., self._steady] / self.spread**2
        change = gaussian(precision, pull, rng)
        self.direct[..., self._steady] += change
        self.own -= change @ columns.T

        loadings, spanned = self.loadings[..., None], families.of_member.mT @ self._precision
        bend = (prior * loadings**2).sum(axis=1)[..., None, None] * np.eye(spanned.shape[2])
        pull = families.gather_subjects((prior * loadings * self.own).sum(axis=1))
        pull -= (spanned @ self._left())[..., 0]
        change = gaussian(spanned @ families.of_member + bend, pull, rng)
        change = families.scatter(change, subjects=True)
        self.latent += change[:, families.subjects]
        self.own -= loadings * change[:, None]

        new = (self.own**2).sum(axis=2) / rng.chisquare(len(columns) - 1, self.own_sd.shape)
        taken = accepted((self.own_sd**2 - new) / (2 * self.spread**2), rng)
        self.own_sd[taken] = np.sqrt(new[taken])

    def _move_effects(self) -> None:
        """Draw the effects, and with them a shift of the latent along W that the taxa undo."""
        k, width = self.x.shape[1], self._joined.shape[-1]
        flat = self._joined.reshape(-1, width)
        weighed = (self._precision @ self._joined).reshape(len(self.latent), -1, width).mT
        prior = np.full((len(self.latent), width), _EFFECT_SD**-2)
        prior[:, k:] = (self.loadings**2).sum(axis=1, keepdims=True) / self.spread**2
        pull = (weighed @ self.families.gather(self.latent).reshape(len(prior), -1, 1))[..., 0]
        pull[:, k:] += (self.loadings[:, None] @ self.direct)[:, 0] / self.spread**2
        drawn = gaussian(weighed @ flat + prior[..., None] * np.eye(width), pull, self.rng)
        self.effects, shift = drawn[:, :k], drawn[:, k:]
        self.latent += shift @ self.w.T
        self.direct -= self.loadings[..., None] * shift[:, None]

    def _rescale(self) -> None:
        """Stretch the latent variable and its effects, and shrink the loadings alike."""
        left, (taxa, n) = self._left(), self.linear.shape[1:]
        squares = (left * (self._precision @ left)).sum(axis=(1, 2, 3))
        squares += (self.effects**2).sum(axis=1) / _EFFECT_SD**2
        factor = self.rng.chisquare(n + self.x.shape[1], len(squares)) / squares
        cost = (self.loadings**2).sum(axis=1) / self.spread**2 * (1 / factor - 1)
        taken = accepted(-(cost + taxa * np.log(factor)) / 2, self.rng)
        stretch = np.sqrt(np.where(taken, factor, 1))[:, None]
        self.latent, self.effects = self.latent * stretch, self.effects * stretch
        self.loadings = self.loadings / stretch

    def _move_a_root(self, tune: bool) -> None:
        self._turn = k = (self._turn + 1) % self.roots.shape[1]
        roots, left = self.roots.copy(), self._left()
        roots[:, k] += self._steps[:, k] * self.rng.standard_normal(len(roots))
        precision = np.linalg.inv(self.families.covariance(roots))
        volumes = np.linalg.slogdet([precision, self._precision]).logabsdet.sum(axis=2)
        gain = volumes[0] - volumes[1] + (self.roots[:, k] ** 2 - roots[:, k] ** 2) / _ROOT_SD**2
        gain -= (left * ((precision - self._precision) @ left)).sum(axis=(1, 2, 3))
        taken = accepted(gain / 2, self.rng)
        self.roots[taken], self._precision[taken] = roots[taken], precision[taken]
        if tune:
            self._steps[:, k] = tuned(self._steps[:, k], taken)
