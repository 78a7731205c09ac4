"""Which terms should the model have?"""

from modelpick.budget import BUDGET
from modelpick.data.table import Table
from modelpick.selection.orders import Orders, autoregressive_order, polynomial_order
from modelpick.selection.stepwise import Stepwise, StepwiseOptions, search_stepwise
from modelpick.selection.subsets import SubsetOptions, Subsets, rank_subsets
from modelpick.server.route import compute_router
from modelpick.server.schemas.selection import OrdersRequest, StepwiseRequest, SubsetsRequest

router = compute_router("selection")


@router.post("/subsets", operation_id="rankSubsets", summary="Rank the subsets of a model's terms")
def subsets(request: SubsetsRequest) -> Subsets:
    """An exact search. If it runs out of time, it returns the best that it found, with `exact: false` and a gap."""
    BUDGET.get().allow_overtime()
    options = SubsetOptions(
        keep=request.keep,
        criterion=request.criterion,
        top=request.top,
        per_size=request.per_size,
        min_terms=request.min_terms,
        max_terms=request.max_terms,
        marginality=request.marginality,
        average=request.average,
        cp_variance=request.cp_variance,
        error_variance=request.error_variance,
    )
    return rank_subsets(request.prepare(request.purpose), options)


@router.post("/stepwise", operation_id="searchStepwise", summary="Add and remove terms one at a time")
def stepwise(request: StepwiseRequest) -> Stepwise:
    """Returns the whole path. The p-values on it are not valid tests, since the terms were chosen by them."""
    options = StepwiseOptions(
        keep=request.keep,
        marginality=request.marginality,
        method=request.method,
        start=request.start,
        order=request.order,
        criterion=request.criterion or "aic",
        rule=request.rule,
        alpha=request.alpha,
        f_values=request.f_values,
        levels=request.levels,
    )
    return search_stepwise(request.prepare(request.purpose), options)


@router.post("/orders", operation_id="selectOrder", summary="Choose a polynomial's degree or an autoregression's order")
def orders(request: OrdersRequest) -> Orders:
    """Fits every order from 0 to `max_order` to one common sample."""
    table = Table.of_columns({"y": request.y} if request.x is None else {"y": request.y, "x": request.x})
    choose = polynomial_order if request.kind == "polynomial" else autoregressive_order
    return choose(table, request.max_order, request.criterion)
