"""What every method promises, and the names under which users ask for one."""

import zlib
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from syntrophy.core.cost import SPARE_BYTES
from syntrophy.core.data import Data
from syntrophy.core.settings import Settings

Returns = Literal["network", "factors", "clusters", "effects"]


@dataclass(frozen=True)
class Context:
    """The randomness, the cores and the spare memory that one fit may use."""

    seed: int
    workers: int = 1
    spare_bytes: float = SPARE_BYTES

    @classmethod
    def within(cls, rng: np.random.Generator) -> "Context":
        """Return the context of a fit inside a replicate: only the outermost loop is parallel."""
        return cls(int(rng.integers(2**62)))

    def seed_for(self, purpose: str) -> int:
        """Return a seed that no other purpose shares."""
        return self.seed << 32 | zlib.crc32(purpose.encode())

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a generator that no other purpose shares."""
        return np.random.default_rng(self.seed_for(purpose))


class Method(Settings):
    """Settings and mathematics. Labels, preparation, seeds and output are handled elsewhere."""

    returns: ClassVar[Returns]

    @abstractmethod
    def estimate(self, data: Data, context: Context) -> object:
        """Fit the method to prepared data, and return arrays."""


@dataclass(frozen=True)
class Preset:
    """A method with its settings, under the name that users type."""

    name: str
    method: Method
    summary: str
    citation: str


PRESETS: dict[str, Preset] = {}


def preset(name: str, method: Method, summary: str, citation: str = "") -> None:
    """Declare a preset. The command, run files, docs and contract tests all follow from this."""
    if name in PRESETS:
        raise ValueError(f"Two presets are called {name!r}.")
    citations = dict.fromkeys(part.citation for part in method.parts() if part.citation)
    PRESETS[name] = Preset(name, method, summary, citation or " ".join(citations))
