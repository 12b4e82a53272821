"""The rows of the sweep: each preset and each verb, as a call in Python and as a command line."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import syntrophy as sy
from syntrophy.workflow.catalogue import FIRST_CHOICES

BASE = 50  # features in each table of the small input; the large one has ten times as many
OUT = "out"  # a folder beside the input, empty at the start of every run


@dataclass(frozen=True)
class Job:
    """One row. It runs in the folder of an input: ``python`` is timed on what ``load`` returns."""

    name: str
    words: tuple[str, ...]
    load: Callable[[], Any] = lambda: None
    python: Callable[[Any], Any] | None = None
    base: int = BASE
    grows: bool = True

    @property
    def is_verb(self) -> bool:
        """Whether this is no preset."""
        return self.name.startswith("verb ")

    @property
    def met_first(self) -> bool:
        """Whether a newcomer may well begin with it, and so wait for its kernels to compile."""
        return self.is_verb or self.name in FIRST_CHOICES


@dataclass(frozen=True)
class _Needs:
    """What a preset is given: files of ``inputs``, columns of the design, and options of fit."""

    tables: str = "taxa"
    design: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    base: int = BASE  # less where a method's limit is below the large input
    grows: bool = True

    def read(self) -> sy.Study:
        tables = {name: f"{name}.tsv" for name in self.tables.split()}
        taxonomy = {"taxa": "taxonomy.tsv"} if "taxa" in tables else None
        return sy.read(tables, metadata="samples.tsv", taxonomy=taxonomy, **self.design)

    def words(self) -> tuple[str, ...]:
        tables = self.tables.split()
        return (
            *(f"{name}={name}.tsv" for name in tables),
            "--metadata=samples.tsv",
            *(["--taxonomy=taxa=taxonomy.tsv"] if "taxa" in tables else []),
            *(f"--{key}={value}" for key, value in (self.design | self.options).items()),
            *(f"--set={key}={value}" for key, value in self.settings.items()),
        )


_TWO, _MATCHED = "taxa mtb", "genes proteins"
_COURSE = {"subject": "series", "time": "day"}
_FAMILIES = {"block": "home"}
_MODEL, _GROUP, _BY = {"formula": "group + age"}, {"formula": "group"}, {"by": "group"}
_SETS, _NETWORK = {"sets": "sets.gmt"}, {"networks": "network.tsv"}
_FLUX = {"stoichiometry": "reactions.tsv", "source": "M0", "target": "end", "external": "waste"}

_LISTED = {
    "pairwise-mixed": _Needs(_TWO, {"subject": "series"}),
    "dynamic local-similarity": _Needs(design=_COURSE),
    "genotype-anchored": _Needs("genotypes genes mtb"),
    "qtlnet": _Needs("genotypes genes mtb", base=15, grows=False),
    "covariate-pc": _Needs("genes genotypes"),
    "joint-glasso joint-glasso-group joint-mixed joint-hierarchical": _Needs(options=_BY),
    "joint-bayesian": _Needs(options=_BY, base=30),
    "joint-conditional": _Needs(_TWO, options=_BY),
    "joint-two-way": _Needs(_MATCHED, options=_BY),
    "bipartite residual-spearman conditional-glasso covariate-adjusted mldm prior-glasso": _Needs(
        _TWO
    ),
    "conexic lemon-tree mixed-graphical": _Needs(_TWO),
    "truncated-product": _Needs(_TWO, settings={"prior": "prior.tsv"}),
    "forest-screen": _Needs(settings={"traits": "bmi"}),
    "pca nmf kernel-pca factor-analysis dmm": _Needs(),
    "tucker": _Needs(_TWO, _COURSE),
    "n-pls": _Needs(_TWO, _COURSE, settings={"outcome": "group"}),
    "pls-da sparse-pls-da opls sparse-pls-da-refit": _Needs(_TWO, settings={"outcome": "group"}),
    "sparse-pls-refit": _Needs(_TWO, settings={"outcome": "bmi"}),
    "sample-level": _Needs(base=20),
    "meta-pca": _Needs(settings={"study": "site"}),
    "kmf set-cca group-icluster": _Needs(_TWO, settings=_SETS),
    "fuzzy-clustering": _Needs(_MATCHED),
    "comorbidity": _Needs("conditions taxa"),
    "gee gls": _Needs(design={"subject": "series"}, options=_MODEL),
    "t-test wilcoxon anova kruskal": _Needs(options=_GROUP),
    "cnamet": _Needs("genes gains losses", settings={"lowering": "losses"}),
    "heritability": _Needs(design=_FAMILIES, settings={"pedigree": "pedigree.tsv"}),
    "genome-scan": _Needs(design=_FAMILIES, settings={"genotypes": "genotypes.tsv"}),
    "x-mixture x-clayton x-plink": _Needs(
        design=_FAMILIES, settings={"genotypes": "x.tsv", "sex": "sex"}
    ),
    "dca": _Needs(settings=_NETWORK),
    "module-enrichment": _Needs(settings=_NETWORK | _SETS),
    "genemania label-propagation random-walk": _Needs(settings=_NETWORK | {"seeds": "T1,T2,T3,T4"}),
    "pareto-subnetworks": _Needs(_MATCHED, options=_GROUP, settings=_NETWORK),
    "paradigm": _Needs(_MATCHED, options=_GROUP, settings={"pathway": "pathway.tsv"}),
    "flux-path": _Needs("genes", options=_GROUP, settings=_FLUX),
    "joint-enrichment over-representation": _Needs(_TWO, options=_GROUP, settings=_SETS),
    "combined-tests rtopper pathway-regression": _Needs(_MATCHED, options=_GROUP, settings=_SETS),
}
_NEEDS = {name: needs for names, needs in _LISTED.items() for name in names.split()}


def _needs(name: str) -> _Needs:
    """Return what is listed for a preset, or else what its family usually takes."""
    method = sy.presets()[name].method
    fields = type(method).model_fields
    if name in _NEEDS:
        return _NEEDS[name]
    if method.returns == "effects":
        return _Needs(_TWO, options=_GROUP) if "outcome" in fields else _Needs(options=_MODEL)
    return _Needs(_TWO) if method.returns != "network" or "responses" in fields else _Needs()


def _fit(name: str) -> Job:
    needs = _needs(name)
    words = ("fit", *needs.words(), f"--method={name}", "--workers=1", "-o", OUT)
    call = partial(sy.fit, method=name, settings=needs.settings, workers=1, **needs.options)
    return Job(name, words, needs.read, call, needs.base, needs.grows)


def _verbs() -> list[Job]:
    def verb(
        name: str,
        line: str,
        load: Callable[[], Any] = lambda: None,
        python: Any = None,
        **rest: Any,
    ) -> Job:
        return Job(f"verb {name}", tuple(line.split()), load, python, **rest)

    read, saved = _Needs().read, partial(sy.load, "result")
    study = " ".join(_Needs().words())
    compute = f"{study} --workers=1 -o {OUT}"
    return [
        verb("help", "--help", grows=False),
        verb("methods", "methods", grows=False),
        verb("demo", f"demo -o {OUT}", grows=False),
        verb("run", f"run study.toml --workers=1 -o {OUT}"),
        verb("convert", f"convert taxa.tsv -o {OUT}/taxa.tsv", python=lambda _: read()),
        verb("inspect", f"inspect {study}", read, sy.inspect),
        verb("analyze", f"analyze result -o {OUT}", saved, sy.analyze),
        verb(
            "compare",
            f"compare {compute} --by=group",
            read,
            partial(sy.compare, by="group", workers=1),
        ),
        verb("bootstrap", f"bootstrap {compute}", read, partial(sy.bootstrap, workers=1)),
        verb("sensitivity", f"sensitivity {compute}", read, partial(sy.sensitivity, workers=1)),
        verb("evaluate", f"evaluate {compute}", read, partial(sy.evaluate, workers=1)),
        verb("simulate", f"simulate taxa.tsv -o {OUT}", read, lambda s: sy.simulate(like=s)),
        verb(
            "export",
            f"export result -o {OUT}/a.gexf",
            saved,
            partial(sy.export, path=f"{OUT}/a.gexf"),
        ),
        verb(
            "plot",
            f"plot result -o {OUT}/a.png",
            saved,
            lambda r: sy.plot(r).savefig(f"{OUT}/a.png"),
        ),
        verb("save", "", saved, partial(sy.save, folder=OUT)),
    ]


def all_jobs() -> dict[str, Job]:
    """Return every row by name. The verb ``fit`` is the row of each preset."""
    return {job.name: job for job in [*_verbs(), *map(_fit, sy.presets())]}
