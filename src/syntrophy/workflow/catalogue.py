"""What a user is told about a preset: what it needs, its limits and its settings."""

import inspect
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args, get_origin

from syntrophy.core.errors import counted
from syntrophy.core.method import Preset
from syntrophy.core.settings import Settings, plain
from syntrophy.networks import Marginal
from syntrophy.prepare.pipeline import PreparedMethod

FIRST_CHOICES = (
    *("direct", "spearman", "sparcc", "spiec-easi-mb", "spring", "bipartite", "wgcna"),
    *("zinb", "permanova", "mfa", "snf", "predict-lasso"),
)
PREPARATION = tuple(PreparedMethod.model_fields)
COUNTS = "read counts"

# Anything but one table of abundances. A contract test holds this to what the methods refuse.
_NEEDS = {
    COUNTS: """best-fit dm dmm hurdle-nb hurdle-poisson latent-variable lnm mldm nb poisson sparcc
        predict-dmm sparse-dm sparse-lnm zigdm zinb zip""",
    "two tables or more": """bipartite cca coinertia covariate-pc kernel-cca multi-sparse-cca
        regularized-cca residual-spearman rv sparse-cca sparse-cca-elastic-net sparse-cca-kernel
        sparse-cca-threshold sparse-cca-variance sparse-coinertia truncated-product""",
    "a second table, or the setting traits": """conexic forest-screen gflasso lemon-tree
        log-contrast reduced-rank remmap sparse-reduced-rank subcomposition""",
    "a second table, or the setting outcome": "pls sparse-pls sparse-pls-refit",
    "a second table called genotypes": "genotype-anchored qtlnet",
    "a table of expression and two of alterations": "cnamet",
    "a table of conditions, as 0 and 1": "comorbidity",
    "a formula": """anova best-fit combined-tests dm flux-path gee gls hurdle-nb hurdle-poisson
        joint-enrichment kruskal latent-variable linear lnm logistic nb over-representation
        pareto-subnetworks pathway-regression permanova poisson rtopper sparse-dm sparse-lnm t-test
        two-part wilcoxon zigdm zinb zip""",
    "the setting outcome": """dcmd graph-glm n-pls netclass omic-kriging opls pls-da predict-forest
        predict-kernel predict-knn predict-lasso predict-lda predict-logistic reduce-join
        predict-dmm screen-lasso sparse-pls-da sparse-pls-da-refit""",
    "the setting seeds": "genemania label-propagation random-walk",
    "the setting prior": "truncated-product",
    "the setting sets": """group-icluster joint-enrichment kmf module-enrichment
        over-representation pathway-regression rtopper set-cca""",
    "the setting pathway": "paradigm",
    "the settings stoichiometry, source and target": "flux-path",
    "the setting genotypes": "genome-scan x-clayton x-mixture x-plink",
    "the setting pedigree or kinship, or families as blocks": "heritability",
    "the setting study": "meta-pca",
    "a column of subjects": "n-pls tucker",
    "a column of times": "dynamic local-similarity n-pls tucker",
}


class Setting(NamedTuple):
    """One setting as it is typed, with the ``choices`` that its meaning does not already name."""

    name: str
    value: Any
    meaning: str
    choices: tuple[str, ...]


def needs_of(preset: Preset) -> list[str]:
    """Return what a preset needs, if one table of counts or proportions is not enough."""
    return [need for need, names in _NEEDS.items() if preset.name in names.split()]


def limits_of(preset: Preset) -> list[str]:
    """Return the sizes beyond which the method's class says that it refuses a study."""
    nouns = ("sample", "feature", "node", "group")
    limited = preset.method.measure if isinstance(preset.method, Marginal) else preset.method
    limits = {noun: getattr(type(limited), f"max_{noun}s", None) for noun in nouns}
    return [counted(most, noun) for noun, most in limits.items() if isinstance(most, int)]


def settings_of(settings: Settings, prefix: str = "") -> Iterator[Setting]:
    """Yield each setting, and after a part the settings of that part."""
    meanings, fields = meanings_of(type(settings)), type(settings).model_fields
    for key, value in settings:
        yield from described(prefix + key, value, fields[key].annotation, meanings.get(key, ""))


def described(name: str, value: Any, annotation: Any, meaning: str) -> Iterator[Setting]:
    """Yield one setting, then those of the part that it holds."""
    if not isinstance(value, Settings):
        choices = tuple(_choices(annotation))
        said = all(f'"{choice}"' in meaning for choice in choices)
        yield Setting(name, plain(value), meaning, () if said else choices)
        return
    if value.tag != name:  # there is only one kind of filter
        yield Setting(name, value.tag, meaning, ())
    yield from settings_of(value, f"{name}.")


def meanings_of(kind: type) -> dict[str, str]:
    """Return what the docstrings of a class and its bases say of each parameter."""
    meanings: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        text = inspect.cleandoc(base.__doc__ or "").partition("Parameters\n----------\n")[2]
        for names, meaning in re.findall(r"^(\w[\w, ]*)\n((?: {4}.*\n?)+)", text, re.MULTILINE):
            meanings |= dict.fromkeys(names.split(", "), " ".join(meaning.split()))
    return meanings


def _choices(annotation: Any) -> Iterator[str]:
    if get_origin(annotation) is Literal:
        yield from map(str, get_args(annotation))
    elif get_origin(annotation) is not dict:
        for inner in get_args(annotation):
            yield from _choices(inner)
