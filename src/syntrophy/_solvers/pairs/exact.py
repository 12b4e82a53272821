"""Fisher's exact test of two-by-two tables, over one or more strata."""

import numpy as np

from syntrophy._arrays import Indices, Vector
from syntrophy._solvers.kernel import kernel

_NEGLIGIBLE = 1e-290  # smaller chances would make the arithmetic subnormal, and slow


@kernel
def exact_p_values(
    counts: Indices,
    sizes: Indices,
    source: Indices,
    target: Indices,
    together: Indices,
    log_factorial: Vector,
) -> Vector:
    """Return each pair's chance of a number of shared samples no likelier than ``together``.

    ``counts[j, s]`` is how many of the ``sizes[s]`` samples of stratum s hold feature j. The
    number shared is a sum of one hypergeometric variable for each stratum.
    """
    p_values = np.empty(len(source))
    law, widened = np.empty(len(log_factorial)), np.empty(len(log_factorial))
    for pair in range(len(source)):
        law[0], width, lowest = 1.0, 1, 0
        for s in range(len(sizes)):
            n, a, b = sizes[s], counts[source[pair], s], counts[target[pair], s]
            fewest, most = max(a + b - n, 0), min(a, b)
            lowest += fewest
            if fewest == most:
                continue
            margins = log_factorial[a] + log_factorial[n - a] - log_factorial[n]
            margins += log_factorial[b] + log_factorial[n - b]
            for t in range(width + most - fewest):
                widened[t] = 0.0
            for k in range(fewest, most + 1):
                cells = log_factorial[k] + log_factorial[a - k] + log_factorial[b - k]
                chance = np.exp(margins - cells - log_factorial[n - a - b + k])
                shift = np.uint64(k - fewest)
                for t in range(np.uint64(width)):
                    widened[shift + t] += chance * law[t]
            width += most - fewest
            for t in range(width):
                law[t] = max(widened[t], _NEGLIGIBLE)
        limit, total = law[together[pair] - lowest] * (1 + 1e-7), 0.0
        for t in range(width):
            total += law[t] if law[t] <= limit else 0.0
        p_values[pair] = min(total, 1.0)
    return p_values
