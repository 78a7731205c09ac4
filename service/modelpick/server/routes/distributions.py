"""Tables and distributions that need no data."""

from typing import Annotated

import numpy as np
from fastapi import Query

from modelpick.criteria.risk import RiskCurves, risk_curves
from modelpick.criteria.significance import SignificancePoints, significance_table
from modelpick.numerics.weighted_chi_square import WeightedChiSquare, evaluate
from modelpick.server.route import compute_router
from modelpick.server.schemas.distributions import RiskRequest, SignificancePointsQuery, WeightedChiSquareRequest

router = compute_router("distributions")


@router.get("/significance-points", operation_id="getSignificancePoints", summary="Each rule's critical value for F")
def significance_points(request: Annotated[SignificancePointsQuery, Query()]) -> SignificancePoints:
    """Every parameter may be repeated, so one call gives a table."""
    return significance_table(request.n, request.p, request.q, request.rule, request.alpha)


@router.get("/pretest/risk", operation_id="getPretestRisk", summary="The risk and regret of a pre-test")
def pretest_risk(request: Annotated[RiskRequest, Query()]) -> RiskCurves:
    """Exact curves against the noncentrality, in units of the error variance."""
    return risk_curves(request.q, request.df, request.critical_value, request.noncentrality)


@router.post("/weighted-chi-square", operation_id="evaluateWeightedChiSquare", summary="Weighted sums of chi-squares")
def weighted_chi_square(request: WeightedChiSquareRequest) -> WeightedChiSquare:
    """Tails to a relative error under 1e-8, their logarithms, and quantiles."""
    return evaluate(np.array(request.weights, np.float64), request.x, request.probabilities)
