"""Should I keep this one group of terms?"""

from modelpick.selection.pretest import Pretest, pretest
from modelpick.server.route import compute_router
from modelpick.server.schemas.pretest import PretestRequest

router = compute_router("selection")


@router.post("/pretest", operation_id="runPretest", summary="Decide whether to keep a group of optional terms")
def run_pretest(request: PretestRequest) -> Pretest:
    """The F test under every rule, with the full, restricted, pre-test and Stein estimates."""
    return pretest(request.prepare("marginal_subsets"), request, request.new_table())
