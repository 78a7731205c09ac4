"""The pre-test and Stein estimates (sections 3 and 4 of the criteria paper)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.criteria.significance import RULES, significance_point
from modelpick.data.table import Table
from modelpick.errors import Refusal, quote
from modelpick.fitting.least_squares import LeastSquares
from modelpick.fitting.specification import Model, sum_of_offsets
from modelpick.formula.design import aliasing_notices
from modelpick.formula.variables import uses_of
from modelpick.numerics.tails import log_f_tail
from modelpick.results import Notice, Result, defined
from modelpick.selection.space import candidate_space


@dataclass(frozen=True)
class Decision:
    """What one rule does with the optional terms."""

    rule: str
    """The rule."""
    critical_value: float | None
    """It keeps them when F exceeds this; null where the rule is undefined."""
    level: float | None
    """Its chance of keeping terms that have no effect."""
    keep_optional: bool | None
    """Whether it keeps them here."""


@dataclass(frozen=True)
class Estimate:
    """One coefficient."""

    name: str
    """The design column."""
    estimate: float | None
    """0 for a column that is left out; null for an aliased one."""


@dataclass(frozen=True)
class PretestEstimates:
    """Four estimates of all the coefficients."""

    full: list[Estimate]
    """Least squares with every term."""
    restricted: list[Estimate]
    """Least squares with the core terms."""
    pretest: list[Estimate]
    """Whichever of the two the rule chose (3.2)."""
    stein: list[Estimate] | None
    """The positive-part Stein estimate (4.1); null when q < 3."""


@dataclass(frozen=True)
class PretestPredictions:
    """The linear predictor at each row of `new_data` (3.3); null for a row with a missing value."""

    full: list[float | None]
    """From the full estimate."""
    restricted: list[float | None]
    """From the restricted estimate."""
    pretest: list[float | None]
    """From the pre-test estimate."""
    stein: list[float | None] | None
    """From the Stein estimate; null when q < 3."""


@dataclass(frozen=True, kw_only=True)
class Pretest(Result):
    """The F test of the optional terms given the core, and the estimates that follow."""

    p: int
    """The core coefficients, the intercept included."""
    q: int
    """The optional coefficients."""
    df: int
    """n - p - q."""
    f_statistic: float
    """F of (3.4)."""
    p_value: float
    """Its p-value."""
    log10_p_value: float
    """Its logarithm."""
    rule: str
    """The rule behind `keep_optional` and the pre-test estimate."""
    keep_optional: bool
    """Whether that rule keeps the optional terms."""
    decisions: list[Decision]
    """Every rule's decision."""
    estimates: PretestEstimates
    """The coefficients."""
    stein_constant: float | None
    """The c of (4.1)."""
    stein_reason: str | None
    """Why there is no Stein estimate."""
    predictions: PretestPredictions | None
    """If `new_data` was sent."""


def _stein_constant(q: int, df: int, requested: float | None) -> float | None:
    if q < 3:
        return None
    middle = (q - 2) * df / (q * (df + 2))
    if requested is not None and requested > 2 * middle:
        detail = f"stein_constant must be at most {2 * middle:.6g} here; beyond that it is worse than least squares."
        raise Refusal(detail, "stein_constant")
    return middle if requested is None else requested


def _predict(model: Model, table: Table, estimates: Matrix, fit: LeastSquares) -> list[list[float | None]]:
    uses = [*model.design.formula.predictor_uses(), *(use for node in model.offsets for use in uses_of(node))]
    sample = model.sample.new_rows(table, uses)
    columns = model.design.at(sample).columns
    values = np.nan_to_num(estimates) @ columns + sum_of_offsets(model.offsets, sample)
    if (column := fit.first_inestimable(columns)) is not None:
        detail = (
            f"In new_data, {quote(model.design.names[column])} is not tied to the other columns as it was in the fit"
        )
        raise Refusal(f"{detail}, where it was aliased, so the data do not determine the prediction.", "new_data")
    return [list(map(defined, row)) for row in sample.spread(values.T).T.tolist()]


def pretest(
    model: Model, keep: Sequence[str], rule: str, alpha: float, stein_constant: float | None, new_data: Table | None
) -> Pretest:
    design, n = model.design, model.sample.n
    if not model.linear:
        raise Refusal("The pre-test is for normal linear models.", "family")
    core = candidate_space(design, model.sample.table, keep).fixed
    fit, masks = LeastSquares.of(model), np.array([np.ones_like(core), core])
    fits = fit.score(masks)
    p, q = int(fits.k[1]) - 1, int(fits.k[0] - fits.k[1])
    if q == 0:
        raise Refusal(
            "No optional coefficient is left: every term is in keep, or is aliased with those that are.", "keep"
        )
    if fit.exact_fit:
        raise Refusal(
            f"The full model is a perfect fit, with {p + q} coefficients for {n} rows: F is undefined.", "formula"
        )
    df = n - p - q
    f = max(float(fits.rss[1] / fits.rss[0]) - 1, 0.0) * df / q
    decisions = {}
    for name in RULES:
        point = significance_point(name, n, p, q, alpha)
        keeps = None if point.critical_value is None else f > point.critical_value
        decisions[name] = Decision(name, point.critical_value, point.level, keeps)
    keep_optional = decisions[rule].keep_optional
    if keep_optional is None:
        raise Refusal(f"The rule {rule} is undefined with {df} degrees of freedom.", "rule")

    full, restricted = (fit.estimate(mask).values for mask in masks)
    vectors: list[Vector] = [full, restricted, full if keep_optional else restricted]
    constant = _stein_constant(q, df, stein_constant)
    if constant is not None:
        share = 1 - constant / f if f > constant else 0.0
        blend = (1 - share) * np.nan_to_num(restricted) + share * np.nan_to_num(full)
        vectors.append(np.where(np.isnan(full) & (blend == 0), np.nan, blend))
    shown = [j for j in range(full.size) if j not in design.spare or np.nan_to_num(np.array(vectors)[:, j]).any()]
    tables = [[Estimate(design.names[j], defined(vector[j])) for j in shown] for vector in vectors]
    predictions = None
    if new_data is not None:
        rows = _predict(model, new_data, np.array(vectors), fit)
        predictions = PretestPredictions(rows[0], rows[1], rows[2], rows[3] if constant is not None else None)
    warnings = aliasing_notices(design, fit.aliased(masks[0]))
    if new_data is not None and model.family.link == "log":
        warnings.append(Notice("log_scale", "The predictions are of the response's logarithm."))
    log_p = log_f_tail(f, q, df)
    return Pretest(
        **model.sample.summary(*warnings),
        p=p,
        q=q,
        df=df,
        f_statistic=f,
        p_value=math.exp(log_p),
        log10_p_value=log_p / math.log(10),
        rule=rule,
        keep_optional=keep_optional,
        decisions=list(decisions.values()),
        estimates=PretestEstimates(tables[0], tables[1], tables[2], tables[3] if constant is not None else None),
        stein_constant=constant,
        stein_reason=None if constant is not None else f"Shrinkage beats least squares only for q >= 3, and q is {q}.",
        predictions=predictions,
    )
