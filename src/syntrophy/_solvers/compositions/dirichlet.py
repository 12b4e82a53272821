"""Dirichlet-multinomial regression: the log of each Dirichlet parameter is linear in a design."""

from functools import cached_property

import numpy as np
from scipy import linalg, special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.compositions.newton import LONGEST_STEP, RIDGE, climb, grams, inverse_roots
from syntrophy._solvers.compositions.rising import rising

_MOST_STEPS, _MOST_PROXIMAL_STEPS = 200, 3000


def arrangements(counts: Matrix) -> Vector:
    """Return the log of each sample's multinomial coefficient."""
    return special.gammaln(counts.sum(axis=0) + 1) - special.gammaln(counts + 1).sum(axis=0)


def _parameters(logs: Matrix) -> Matrix:
    return np.exp(logs.clip(-100, 30))


class Dirichlet:
    """The likelihood and its derivatives at one set of coefficients, taxa by columns."""

    def __init__(self, counts: Matrix, design: Matrix, coef: Matrix) -> None:
        self.counts, self.design, self.coef, self.converged = counts, design, coef, False
        self.shift = np.zeros(coef.shape[1])  # the part of coef that fit_sparse found common
        self.alpha = _parameters(coef @ design.T)
        self.precision = self.alpha.sum(axis=0)
        self._own = rising(self.alpha, counts)
        self._all = rising(self.precision, counts.sum(axis=0))
        self._cost = self._all[1] / self.precision  # of a unit of any parameter
        self.kernel = float(self._own[0].sum() - self._all[0].sum())
        self.height = self.kernel - RIDGE / 2 * float(np.sum(coef**2))
        self.scores = self._own[1] - self.alpha * self._cost

    @property
    def log_likelihood(self) -> float:
        """With the multinomial coefficients."""
        return self.kernel + float(arrangements(self.counts).sum())

    @property
    def bends(self) -> Matrix:
        """Minus each cell's second derivative, were the precision fixed."""
        return self.alpha * self._cost - self._own[2]

    @cached_property
    def _curvature(self) -> tuple[Matrix, Matrix, tuple[Matrix, bool]]:
        """Return R, V and a factor: -Hessian^-1 = R (I - V V')^-1 R', with R in blocks."""
        roots = inverse_roots(grams(self.bends, self.design, self.design))
        shared = np.sqrt((self._all[1] - self._all[2]).clip(0)) * self.alpha / self.precision
        links = (roots.mT @ self.design.T * shared[:, None]).reshape(-1, len(self.design))
        gram = links.T @ links if len(links) > len(self.design) else links @ links.T
        try:
            return roots, links, linalg.cho_factor(np.eye(len(gram)) - gram)
        except linalg.LinAlgError:  # far from the peak: weaken the ties between the taxa
            excess = 1.1 * np.linalg.eigvalsh(gram)[-1]
            factor = linalg.cho_factor(np.eye(len(gram)) - gram / excess)
            return roots, links / np.sqrt(excess), factor

    def _untied(self, right: Matrix) -> Matrix:
        _, links, factor = self._curvature
        if len(links) > len(self.design):
            return right + links @ linalg.cho_solve(factor, links.T @ right)
        return linalg.cho_solve(factor, right)

    def solve(self, right: Matrix) -> Matrix:
        """Multiply by minus the inverse Hessian; ``right`` is taxa by columns by anything."""
        roots = self._curvature[0]
        whitened = (roots.mT @ right).reshape(self.coef.size, -1)
        return roots @ self._untied(whitened).reshape(right.shape)

    def variances(self) -> Matrix:
        """Return the diagonal of minus the inverse Hessian."""
        roots, links, _ = self._curvature
        plain, untied = (
            roots @ v.reshape(*self.coef.shape, -1) for v in (links, self._untied(links))
        )
        return (roots**2).sum(axis=2) + (plain * untied).sum(axis=2)

    def scores_alone(self, design: Matrix, offset: Vector) -> Matrix:
        """Fit each taxon on another design while the others stay, and return its scores."""

        def derivatives(logs: Matrix, taxa: Indices) -> tuple[Vector, Matrix, Matrix]:
            alpha = _parameters(logs + offset)
            own = rising(alpha, self.counts[taxa]) - alpha * self._cost
            return own[0, 0].sum(axis=1), own[1], -own[2][None]

        start = np.zeros((len(self.coef), design.shape[1]))
        start[:, 0] = np.log(self.alpha.mean(axis=1))
        peak = climb(derivatives, [design], start)
        return np.where(peak.converged[:, None], peak.scores[0], 0)


def fit_dirichlet(counts: Matrix, design: Matrix) -> Dirichlet:
    """Maximise the likelihood. The design is an intercept, then centred columns."""
    coef = np.zeros((len(counts), design.shape[1]))
    shares = ((counts + 1e-3) / (counts + 1e-3).sum(axis=0)).mean(axis=1)
    coef[:, 0] = np.log(shares * len(counts) / 5 + (counts > 0).mean(axis=1) / 5)
    fit = Dirichlet(counts, design, coef)
    for _ in range(_MOST_STEPS):
        slope = fit.scores @ design - RIDGE * fit.coef
        step = fit.solve(slope[..., None])[..., 0]
        gain = np.vdot(step, slope)
        if gain < 1e-7:
            break
        short = step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
        step = short if np.vdot(short, slope) > 0 else step
        trials = (Dirichlet(counts, design, fit.coef + step / 2**k) for k in range(30))
        better = next((trial for trial in trials if trial.height > fit.height), None)
        if better is None:
            break
        fit = better
    fit.converged = bool(gain < 1e-3)
    return fit


def shrunken(values: Matrix, cut: float, grouped: float) -> Matrix:
    """Apply the proximal map of the sparse group lasso, whose groups lie along axis 0."""
    values = values - values.clip(-cut * (1 - grouped), cut * (1 - grouped))
    length = np.linalg.norm(values, axis=0)
    return values * (1 - cut * grouped * np.sqrt(len(values)) / length.clip(1e-150)).clip(0)


def zeroing_strengths(slopes: Matrix, grouped: float) -> Vector:
    """Return the smallest strength that keeps each column of slopes at zero."""
    low, high = np.zeros(slopes.shape[1]), np.abs(slopes).max(axis=0)
    for _ in range(16):
        middle = (low + high) / 2
        enters = shrunken(slopes / middle.clip(1e-150), 1, grouped).any(axis=0)
        low, high = np.where(enters, middle, low), np.where(enters, high, middle)
    return high


def fit_sparse(
    start: Dirichlet, penalised: Indices, scales: Vector, strength: float, grouped: float
) -> Dirichlet:
    """Take accelerated proximal steps, penalising each taxon's coefficients times its scale.

    One scale more than there are taxa is that of a ``shift`` which all the taxa share. Where
    the start has one, it is no longer shrunken: the taxa would make up the rest.
    """
    counts, design, scale = start.counts, start.design, scales[:, None]
    taxa, free = len(counts), np.isin(np.arange(design.shape[1]), penalised)

    spared = np.outer(np.arange(len(scale)) == taxa, start.shift[penalised] != 0)

    def unknowns(fit: Dirichlet) -> Matrix:
        return np.vstack([fit.coef - fit.shift, fit.shift])[: len(scale)] * scale

    def at(scaled: Matrix) -> Dirichlet:
        own, shift = (scaled / scale)[:taxa], (scaled / scale)[taxa:].sum(axis=0)
        fit = Dirichlet(counts, design, own + shift)
        fit.shift = shift
        return fit

    fit = ahead = start
    step, run = 1.0, 0
    for _ in range(_MOST_PROXIMAL_STEPS):
        slope = ahead.scores @ design - RIDGE * ahead.coef
        slope = np.vstack([slope, slope.sum(axis=0) * free])[: len(scale)] / scale
        while True:
            moved = unknowns(ahead) + step * slope
            held = moved[:, penalised] * spared
            moved[:, penalised] = held + shrunken(
                moved[:, penalised] - held, step * strength, grouped
            )
            change, new = moved - unknowns(ahead), at(moved)
            promised = np.vdot(slope, change) - np.vdot(change, change) / (2 * step)
            if new.height >= ahead.height + promised - 1e-12 * abs(ahead.height) or step < 1e-12:
                break
            step /= 2
        if np.abs(change).max() < 1e-3 * step:
            new.converged = True
            return new
        progress = moved - unknowns(fit)
        run = run + 1 if np.vdot(change, progress) > 0 else 0
        fit, ahead, step = new, at(moved + run / (run + 3) * progress), step * 1.05
    return fit
