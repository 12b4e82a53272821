"""The settings of a simulated study."""

from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from syntrophy.core.settings import Settings
from syntrophy.simulation.graphs import GraphShape
from syntrophy.simulation.margins import MarginName

DepthRange = tuple[PositiveInt, PositiveInt]

# The planted network is a dense matrix that has to be inverted.
MAX_FEATURES = 20_000
MAX_CELLS = 200_000_000
_OF_COUNTS = ("mean_count", "shape", "prevalence", "prevalence_exponent")


class Scenario(Settings):
    """Plant a network in a Gaussian copula, and sequence the communities that it gives.

    Parameters
    ----------
    samples
        Their number, or the number in each group by name (metadata column ``group``).
    features
        The number of taxa.
    graph
        The shape of the planted network, which has about one edge per feature.
    edges
        The number of edges of a "random" or "cluster" graph, if not one per feature.
    condition_number
        That of the planted precision matrix: the larger, the stronger the edges. By default they
        are scaled to nine tenths of the most that is valid, and those of hubs are weaker.
    margins
        How abundances are distributed. "negative-binomial" gives counts that are not sequenced,
        so they have neither depth nor closure.
    mean_count, shape
        Of those counts, where a taxon is present. Their variance is mean + mean² / shape.
    prevalence, prevalence_exponent
        With those counts, the share of samples in which each taxon is present. Given an exponent,
        it is the lowest share, and the shares follow that power law.
    depth
        The range of the log-uniform read depths, or one for each group. By default 2,000 to
        40,000, or the depths of the table that is imitated.
    rewired
        The number of taxa whose associations are reversed in the last group.
    shift
        In the last group, 15% of taxa are more and 15% less abundant, by this many standard
        deviations.
    repeats
        Samples per subject (metadata columns ``subject`` and ``visit``).
    between_subjects
        The share of the latent variance that lies between subjects.
    paired
        Whether every subject is sampled in every group, rather than belonging to one.
    covariate_effect
        The standard deviation of the taxa's slopes on age (metadata column ``age``).
    omics
        Further tables of log-normal intensities that share the network: features by table name.
    """

    samples: PositiveInt | dict[str, PositiveInt] = 150
    features: int = Field(default=100, ge=2)
    graph: GraphShape = "band"
    edges: PositiveInt | None = None
    condition_number: float | None = Field(default=None, gt=1, le=1e6)
    margins: MarginName = "log-normal"
    mean_count: float = Field(default=1_000, gt=0, le=10_000)
    shape: float = Field(default=0.5, ge=0.1, le=1_000)
    prevalence: float = Field(default=1, ge=1e-6, le=1)
    prevalence_exponent: float | None = Field(default=None, ge=-10, le=10)
    depth: DepthRange | dict[str, DepthRange] | None = None
    rewired: NonNegativeInt = 0
    shift: NonNegativeFloat = 0
    repeats: PositiveInt = 1
    between_subjects: float = Field(default=0.5, ge=0, lt=1)
    paired: bool = False
    covariate_effect: NonNegativeFloat = 0
    omics: dict[str, PositiveInt] = Field(default_factory=dict)

    @property
    def group_sizes(self) -> dict[str, int]:
        """The number of samples by group; a study without groups has one, with no name."""
        return self.samples if isinstance(self.samples, dict) else {"": self.samples}

    @property
    def n_nodes(self) -> int:
        """The number of features in all tables."""
        return self.features + sum(self.omics.values())

    @model_validator(mode="after")
    def _check(self) -> Self:
        sizes = self.group_sizes
        if not sizes or "taxa" in self.omics:
            raise ValueError("there must be a group, and no further table called 'taxa'")
        if len(sizes) < 2 and (self.rewired or self.shift or self.paired):
            raise ValueError("rewired, shift and paired need groups, as samples={'a': 50, 'b': 50}")
        if self.paired and len(set(sizes.values())) > 1:
            raise ValueError("paired groups must have the same size")
        if isinstance(self.depth, dict) and self.depth.keys() != sizes.keys():
            raise ValueError("depth must name the same groups as samples")
        if self.edges and self.graph not in ("random", "cluster"):
            raise ValueError("edges needs graph='random' or 'cluster'")
        if self.margins == "negative-binomial" and self.depth is not None:
            raise ValueError("negative-binomial counts are not sequenced, so leave out depth")
        for name in _OF_COUNTS if self.margins != "negative-binomial" else ():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} needs margins='negative-binomial'")
        if self.rewired > self.features:
            raise ValueError("rewired cannot exceed features")
        if self.n_nodes > MAX_FEATURES or self.n_nodes * sum(sizes.values()) > MAX_CELLS:
            raise ValueError(f"the limits are {MAX_FEATURES:,} features and {MAX_CELLS:,} cells")
        return self
