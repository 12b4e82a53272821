"""What the field calls things: the names from which a table's layout and nature are told."""

import re
from collections.abc import Sequence

import pandas as pd


def key(name: object) -> str:
    """Reduce a column's name to lower-case letters and digits: "#OTU ID" becomes "otuid"."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def _any_of(words: str, ending: str = "") -> re.Pattern[str]:
    return re.compile(f"(?:{'|'.join(words.split())}){ending}")


# These are matched in full against the key of a name.
_ID = "(?:ids?|names?|identifier)?"
SAMPLE_ID = _any_of("samples? xsample specimen", _ID)
_FEATURE_KINDS = (
    "features? x?otus? asvs? zotu esv sgb taxa clade observation gene genefamily ko pathway "
    "protein metabolites? compounds? biochemical analyte lipid"
)
FEATURE_ID = _any_of(_FEATURE_KINDS, _ID)
ANY_ID = _any_of(f"samples? xsample specimen {_FEATURE_KINDS} id name rownames?", _ID)
LINEAGE = _any_of("taxonomy taxon lineage consensuslineage classification taxonomystring")
ROW_NUMBER = _any_of(r"no nr n num number row rownumber index x x1 v1 unnamed0 \Z")
TOTAL = _any_of(
    "(?:grand|row|col|column)?(?:total|sum)s? total(?:reads|counts?|abundance) summe gesamt "
    "mean average"
)
MOTHUR_HEADER = ["label", "group", "numotus"]
AMOUNT = _any_of("abundance counts? reads value intensity")
# Columns of numbers that describe a feature or a sample.
DESCRIPTION = _any_of(
    "(?:ncbi)?tax(?:onomy|on)?id cladetaxid confidence numotus size length prevalence "
    "(?:row|average|calc|exact|neutral)?(?:mz|mass|mw|retentiontime|rt|ri)(?:med|min|max|s|da)? "
    "pubchem(?:c?id)? (?:comp|chem|chemical)id"
)
INDIVIDUAL = _any_of("subject patient participant host mouse animal individual plot", _ID)
SAMPLE_VARIABLE = _any_of(
    "age(?:years|months|days)? bmi sex gender group class label treatment condition diagnosis "
    "batch run plate site cage replicate day week month year visit time timepoint weight height ph "
    "depth temperature latitude longitude " + INDIVIDUAL.pattern
)

# These are searched for in ids as they are written.
MADE_ID = re.compile(
    r"(?i:^(?:[zsv]?otu|asv|esv|sv|sgb|denovo|taxon|taxa|species|genus)[ _.-]?\d+)"
    r"|(?:^|[;|. ])(?:[dkpcofgst]|D_\d)__|^[ACGTN]{40,}$"
)
TAXON_LIKE = re.compile(
    MADE_ID.pattern + r"|^[0-9a-f]{32}$|^(?:Bacteria|Archaea)\b|^\[?[A-Z][a-z]*(?:bacter|bacterium"
    r"|coccus|bacillus|monas|ella|oides|idium|myces|aceae|ales|vibrio|spira|cutes|bacteria)(?![a-z])"
)
REST = re.compile(r"(?i)un(?:classified|assigned|known|mapped|integrated|grouped)|others?\b")
FUNCTION_LIKE = re.compile(r"^(?:K\d{5}|ko\d{5}|UniRef\d+_|COG\d{4}|PF\d{5}|GO:\d|EC:\d)|PWY")
CHEMICAL_LIKE = re.compile(
    r"(?i:(?:[a-z]{3}(?:ate|ine|ose|ol|ide)|acid)\b|^(?:HMDB|CHEBI|metabolite|compound))"
    r"|\d\.\d+(?:m/z|n)?[_@/]\d+\.\d|^M\d+T\d+|\d:\d|^C\d{5}$"
)
SAMPLE_LIKE = re.compile(r"(?i)^(?:s|samp|sample|subject|patient|[sed]r[rsx]|samn|gsm)[ _.-]?\d")

# These are searched for in the names of a table, its file and its id column.
NAMES_TAXA = re.compile(
    r"(?i)tax[ao]|(?<![a-z])(?:z?otu|asv)|gen(?:us|era)(?![a-z])|species|clade|bacteri|fung|archae"
    r"|vir(?:us|ome)|microb|16s|18s|metaphlan|kraken|bracken|humann"
)
NAMES_MEASUREMENTS = re.compile(
    r"(?i)metabol|mtb|mbx|lipid|compound|biochem|analyte|intensit|concentrat|peak|lc.?ms|gc.?ms"
    r"|nmr|scfa|bile|cytokin|clinical|nutrient|chemistry"
)
NAMES_UNIT = re.compile(r"(?i)id\b|subject|patient|participant|host|family|cage|plot|code")
"""Columns whose numbers are names, so that 1.1 and 1.10 differ."""


def share(pattern: re.Pattern[str], ids: pd.Index | Sequence[str]) -> float:
    """Return the share of ids in which the pattern occurs, judged on a few hundred of them."""
    some = list(ids[:: len(ids) // 300 + 1])
    return sum(pattern.search(name) is not None for name in some) / max(len(some), 1)
