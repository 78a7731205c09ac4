"""Should I keep this one group of terms?"""

from modelpick.errors import Refusal
from modelpick.selection.pretest import Pretest, pretest
from modelpick.server.route import compute_router
from modelpick.server.schemas.pretest import PretestRequest

router = compute_router("selection")


@router.post("/pretest", operation_id="runPretest", summary="Decide whether to keep a group of optional terms")
def run_pretest(request: PretestRequest) -> Pretest:
    """The F test under every rule, with the full, restricted, pre-test and Stein estimates."""
    model = request.prepare("marginal_subsets")
    if request.new_data and request.new_data.x is not None and request.new_data.names is None:
        request.new_data.names = request.data.names
    try:
        new_data = request.new_data.take_table() if request.new_data else None
    except Refusal as refusal:
        raise Refusal(f"In new_data: {refusal.detail}", "new_data", *refusal.path[1:]) from None
    return pretest(model, request.keep, request.rule, request.alpha, request.stein_constant, new_data)
