"""A signed pathway as a graph of hidden states."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from syntrophy._solvers.graphs.votes import GREATEST, LEAST, MAJORITY, Votes
from syntrophy.core.errors import InputError, unknown
from syntrophy.io.side.tables import column_named, lines_of, reading

Level = Literal["dna", "rna", "protein", "activity"]
LEVELS: tuple[Level, ...] = get_args(Level)
Interaction = tuple[str, str, str]

_MOST_PARENTS = 500
_HEADER = "source|from|parent", "target|to|child", "kind|type|interaction|relation"
# The level of the target that an interaction acts on, and its sign.
_KINDS = {
    "activates": ("activity", 1),
    "inhibits": ("activity", -1),
    "induces": ("rna", 1),
    "represses": ("rna", -1),
    "component": ("complex", 1),
    "member": ("family", 1),
}
_ARROWS = {"-a>": "activates", "-a|": "inhibits", "-t>": "induces", "-t|": "represses"}
_ARROWS |= {"-ap>": "activates", "-ap|": "inhibits", "component>": "component", "member>": "member"}


def interactions_of(given: str | Sequence[Interaction]) -> list[Interaction]:
    """Return source, target and kind. A title, a header and a list of nodes are skipped."""
    with reading(given, "pathway"):
        return _interactions(
            lines_of(given) if isinstance(given, str) else dict(enumerate(given, 1))
        )


def _interactions(lines: Mapping[int, Sequence[str]]) -> list[Interaction]:
    found: list[Interaction] = []
    order: list[int] = []
    for number, line in lines.items():
        named = [column_named(line, forms) for forms in _HEADER]
        if not found and named[0] and named[1]:
            ends = [line.index(name) for name in named if name]
            order = [*ends, *(k for k in range(len(line)) if k not in ends)]
            continue
        cells = [line[k] for k in order or range(len(line)) if k < len(line) and line[k]]
        if len(cells) < 3:
            continue
        for source, target, word in (cells[:3], (cells[0], cells[2], cells[1])):  # or Cytoscape's
            if (kind := _ARROWS.get(word.lower(), word.lower())) in _KINDS:
                found.append((source, target, kind))
                break
        else:
            raise unknown("interaction", cells[2], _KINDS, f"line {number}")
    if not found:
        raise InputError(
            "It holds no interaction. Each line has a source, a target and a kind such as "
            "'activates'."
        )
    return list(dict.fromkeys(found))


class Pathway(NamedTuple):
    """The votes, and the node of each entity and level."""

    votes: Votes
    nodes: dict[tuple[str, str], int]

    @classmethod
    def of(cls, interactions: list[Interaction], measured: Iterable[tuple[str, str]]) -> "Pathway":
        """Give each entity its levels from the first that is measured or regulated onwards."""
        arcs: dict[tuple[str, str], dict[tuple[str, str], int]] = {}
        for source, target, kind in interactions:
            level, sign = _KINDS[kind]
            arcs.setdefault((source, "activity"), {})
            if arcs.setdefault((target, level), {}).setdefault((source, "activity"), sign) != sign:
                raise InputError(f"{source!r} acts on {target!r} in both directions. Keep one.")
        for node in measured:
            arcs.setdefault(node, {})
        for entity, level in list(arcs):
            chain = [level, *(LEVELS[LEVELS.index(level) + 1 :] if level in LEVELS else LEVELS[3:])]
            for above, below in zip(chain, chain[1:], strict=False):  # noqa: RUF007
                arcs.setdefault((entity, below), {})[entity, above] = 1
        for node, parents in arcs.items():
            parents.pop(node, None)  # a state cannot vote on itself
            if len(parents) > _MOST_PARENTS:
                raise InputError(
                    f"{node[0]!r} has {len(parents):,} parents, and the limit is {_MOST_PARENTS}."
                )
        nodes = {node: number for number, node in enumerate(arcs)}
        rules = [{"complex": LEAST, "family": GREATEST}.get(level, MAJORITY) for _, level in arcs]
        starts = np.cumsum([0, *map(len, arcs.values())])
        sources = np.array([nodes[parent] for own in arcs.values() for parent in own], np.int64)
        signs = np.array([sign for own in arcs.values() for sign in own.values()], np.int64)
        return cls(Votes(np.array(rules), starts, sources, signs), nodes)
