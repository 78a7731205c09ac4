"""A column as models use it: float64 with NaN for missing, or codes with their levels."""

import unicodedata
from dataclasses import dataclass
from itertools import compress

import numpy as np

from modelpick.arrays import Indices, Mask, Vector

LOGICAL_LEVELS = ["FALSE", "TRUE"]
INVISIBLE = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff"


@dataclass(frozen=True)
class Categories:
    codes: Indices
    """Each row's level, or -1 where it is missing."""
    levels: list[str]
    ordered: bool = False
    """Whether the levels' order means something: the caller declared it, or they are numbers."""

    def __len__(self) -> int:
        return self.codes.size

    def at(self, rows: slice | Mask) -> "Categories":
        """Rows that are not missing, with the levels that occur in them."""
        used = Categories(self.codes[rows], self.levels, self.ordered)
        present = np.bincount(used.codes, minlength=len(self.levels)).tolist()
        return used if all(present) else used.recoded(list(compress(self.levels, present)))

    def recoded(self, levels: list[str]) -> "Categories":
        code_of = {level: code for code, level in enumerate(levels)}
        codes = np.array([*(code_of.get(level, -1) for level in self.levels), -1])
        return Categories(codes[self.codes], levels, self.ordered)


Column = Vector | Categories


def missing(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Categories) else np.isnan(column)


def tidy(text: str) -> str:
    """Text without the differences that a reader cannot see."""
    return unicodedata.normalize("NFC", text).strip(INVISIBLE)


def label(value: str | float) -> str:
    """The name of the level that a cell stands for."""
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, bool):
        return LOGICAL_LEVELS[value]
    return str(int(value)) if abs(value) < 1e18 and value % 1 == 0 else str(value)
