"""QIIME 2 artifacts: a zip with one folder, which holds metadata.yaml and the data."""

import re
from zipfile import ZipFile

from syntrophy.core.errors import InputError

_PAYLOADS = {
    "table": ("FeatureTable[", "feature-table.biom"),
    "taxonomy": ("FeatureData[Taxonomy]", "taxonomy.tsv"),
    "metadata": ("ImmutableMetadata", "metadata.tsv"),
}


def root_of(archive: ZipFile) -> str | None:
    """Return the folder of an artifact, or None if the zip is something else."""
    found = (re.fullmatch(r"([^/]+)/metadata\.yaml", name) for name in archive.namelist())
    return next((match[1] for match in found if match), None)


def payload(archive: ZipFile, root: str, role: str) -> bytes:
    """Return the file inside an artifact, if its type suits the role that it was given."""
    description = archive.read(f"{root}/metadata.yaml").decode()
    (kind,) = re.findall(r"(?m)^type: *['\"]?(.*?)['\"]?\s*$", description)
    wanted, file = _PAYLOADS[role]
    if not kind.startswith(wanted):
        fits = [f" Give it with --{r}." for r, (start, _) in _PAYLOADS.items() if kind == start]
        raise InputError(
            f"It is a QIIME 2 artifact of type {kind}, but the {role} must be of type "
            f"{wanted.rstrip('[')}.{''.join(fits)}"
        )
    return archive.read(f"{root}/data/{file}")
