"""What a search on a mixed model can resample."""

from modelpick.arrays import Indices
from modelpick.errors import Refusal
from modelpick.fitting.mixed.structure import Structure
from modelpick.fitting.model import Model


def outermost_groups(model: Model) -> Indices | None:
    """Each row's, if the model has random terms."""
    if not model.plan.formula.random_terms:
        return None
    if (layout := Structure(model).layout).unit_count == 1:
        detail = "Crossed random effects link all the rows, which leaves no independent groups to resample."
        raise Refusal(f"{detail} Send the model with select to /v1/cross-validation instead.", "bootstrap")
    return layout.row_units
