"""The manual's table of families says which options each takes."""

import re
from pathlib import Path

from modelpick.families.registry import FAMILIES
from modelpick.fitting.plan import fields_taken

PAGE = (Path(__file__).parents[2] / "docs" / "families.md").read_text()
WORDS = {
    "trials": "trials",
    "event": "censoring",
    "truncated_below": "truncation",
    "dispersion_formula": "dispersion",
    "zero_formula": "zeros",
    "precision_weights": "precision",
}


def test_each_family_has_a_row_with_its_options():
    rows = re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", PAGE.partition("## Options")[0], re.MULTILINE)[1:]
    listed = {name: set(re.findall(r"\w+", takes)) for name, takes in rows}
    assert listed == {own.name: {WORDS[field] for field in fields_taken(own) if field in WORDS} for own in FAMILIES}
