"""Say how far a network can be trusted. Each sentence must be true of the method that was used."""

import numpy as np

from syntrophy.core.errors import counted
from syntrophy.core.network import Network, each_once
from syntrophy.report.wording import flattened, number
from syntrophy.workflow.labels.network import PAIR

_FEW_SAMPLES = 60
_FAMILYWISE = ("bonferroni", "holm", "hochberg", "hommel")


def of_network(network: Network, nouns: tuple[str, str]) -> list[str]:
    """Return the cautions that apply to a network's edges."""
    if network.kind != "association" or nouns[0] == "sample":
        return [
            f"An edge says that two {nouns[1]} are among the most alike; it is not a test.",
            "Modules are found in any network, even a random one. Check them against the metadata.",
        ]
    missing = (
        f"A missing edge is no evidence of independence: weak associations, and those of rare "
        f"{nouns[1]}, often go undetected"
    )
    known = network.edges["n"].dropna().tolist() if "n" in network.edges else []
    n = float(np.median(known)) if len(known) else _FEW_SAMPLES
    missing += f", and with {counted(int(n), 'sample')} most do." if n < _FEW_SAMPLES else "."
    sentences = [_false_edges(network)] if len(network.edges) else []
    if network.run.settings.get("type") == "marginal" and len(network.edges):
        sentences.append(
            f"Pairs were judged one at a time, so an edge may run through a third {nouns[0]}."
        )
    return [*sentences, missing, _causes(network)]


def repeatability(network: Network) -> list[str]:
    """Say how many edges and hubs came back in other samples or by other methods, if tried."""
    edges, hubs = each_once(network.edges), network.nodes[network.nodes["hub"]]
    of_all = f"of the {counted(len(edges), 'edge')}"
    if "selection_frequency" in edges and len(edges):
        steady = (edges["selection_frequency"] >= 0.8).sum(), (hubs["hub_frequency"] >= 0.8).sum()
        return [
            f"Refitted on halves of the samples, {steady[0]:,} {of_all} and {steady[1]:,} of the "
            f"{counted(len(hubs), 'hub')} came back at least 80% of the time."
        ]
    if "support" in edges and "variant_edges" in network.details:
        every = network.details["variant_edges"]
        pairs = len(every.drop_duplicates(PAIR))
        return [
            f"This is the consensus of {counted(len(network.run.settings), 'variant')}, which "
            f"between them link {counted(pairs, 'pair')}. All agree on "
            f"{(edges['support'] > 0.9999).sum():,} {of_all} kept."
        ]
    return []


def why_empty(network: Network, nouns: tuple[str, str]) -> str:
    """Explain a network without edges, and name a next step."""
    if network.run.verb == "sensitivity":
        return "The variants agree on no edge. Next, lower `min_support`, or read their own edges."
    if (
        "q_value" in network.edges
        and "threshold" not in dict(flattened(network.run.settings)).values()
    ):
        return (
            "No pair had enough evidence to pass its test, which is common with "
            f"few samples or many rare {nouns[1]}. Next, merge them to a higher rank or drop the "
            "rarest; `syntrophy inspect` shows what this many samples can test."
        )
    return (
        "No pair met the method's rule for an edge. Next, loosen its threshold or penalty, or use "
        "the method `direct`, which tests every pair."
    )


def why_dense(network: Network, density: float) -> str:
    """Explain a network that links most things to most others, and name a next step."""
    direct = network.run.settings.get("type") == "direct" or network.kind != "association"
    step = "select edges more strictly" if direct else "use the method `direct`"
    return (
        f"A network that links {density:.0%} of all pairs is too dense for its hubs and modules to "
        "mean much. Indirect associations, or a shared cause such as batch or sequencing depth, "
        f"give this picture. Next, {step}, or name known causes with `--adjust`."
    )


def _false_edges(network: Network) -> str:
    edges, settings = network.edges, dict(flattened(network.run.settings))
    if network.run.verb == "sensitivity":
        return "Agreement is no test: methods that see the same data can share a false edge."
    if network.run.settings.get("type") == "direct" and "fdr" in settings:
        return (
            f"Edges passed a false discovery rate of {number(100 * settings['fdr'])}%, so about "
            "that share of them is expected to be false. In simulations it was up to twice that, "
            "and more with very few features or unrecorded groups."
        )
    correction = next((v for k, v in settings.items() if k.endswith("correction")), "bh")
    worst = edges["q_value"].max(skipna=False) if "q_value" in edges else 1.0
    if correction != "none" and worst <= 0.2:
        limited = (
            "chance of any false edge" if correction in _FAMILYWISE else "share of false edges"
        )
        return (
            f"Every edge has a q-value of at most {number(worst, 2)}, which limits the {limited} "
            "as far as the test's assumptions hold."
        )
    if "stars" in settings.values():
        rule = "for their stability across subsamples (StARS)"
    elif "path" in network.details or "penalty" in settings:
        rule = "by a penalty"
    elif "threshold" in settings.values():
        rule = "by a threshold"
    else:
        return "Nothing in this result limits the share of false edges."
    return (
        f"Edges were chosen {rule}, which does not limit the share of false edges: such a rule "
        "can give edges even when nothing is associated."
    )


def _causes(network: Network) -> str:
    options = network.run.options
    adjusted = options.get("adjust")
    sentence = "An association is not an interaction: diet, host or batch can link two features. "
    if network.run.verb == "read_network":  # how it was made is not known
        return sentence.strip()
    sentence += (
        f"The adjustment was for {adjusted}" if adjusted else "No covariate was adjusted for"
    )
    if "subject" not in options:
        sentence += ", and samples were taken to be independent"
    return sentence + "."
