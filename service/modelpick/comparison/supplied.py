"""Models that the caller fitted, checked for the usual slips and then compared like any others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelpick.arrays import Mask, Matrix, Vector
from modelpick.budget import BUDGET
from modelpick.comparison.evidence import Contender, Evidence, Rows
from modelpick.comparison.nested import Nesting
from modelpick.comparison.verdict import Comparison
from modelpick.comparison.vuong import VuongOptions, compare
from modelpick.data.sample import Summary
from modelpick.data.table import Cells, group_numbers
from modelpick.data.weights import check_weights
from modelpick.errors import Refusal, about, quote
from modelpick.fitting.fit import whitener
from modelpick.results import Notice

StatedRelation = Literal["non_nested", "overlapping", "nested", "unknown"]


@dataclass(frozen=True)
class Supplied:
    name: str
    log_likelihoods: Vector
    n_parameters: int | None = None
    scores: Matrix | None = None
    """One row per observation."""
    hessian: Matrix | None = None


class SuppliedRows:
    """The weights and clusters that come with vectors. Rows of weight 0 are left out."""

    def __init__(self, count: int, weights: Vector | None, clusters: Sequence[Cells]) -> None:
        weights = np.ones(count) if weights is None else self._checked(weights, count)
        self.used: Mask | slice = slice(None) if weights.all() else weights > 0
        groups = []
        for cells in clusters:
            groups.append(group_numbers(cells))
            if groups[-1].size != count:
                raise Refusal(f"clusters has {groups[-1].size} values for {count} log-likelihoods.", "clusters")
            if np.isnan(groups[-1]).any():
                raise Refusal(f"The cluster of row {np.isnan(groups[-1]).argmax()} is missing.", "clusters")
        self.rows = Rows(weights[self.used], [group[self.used] for group in groups])
        dropped = [] if isinstance(self.used, slice) else np.flatnonzero(weights == 0).tolist()
        self.summary: Summary = {"n": int(self.rows.n), "dropped_rows": dropped, "warnings": []}

    @staticmethod
    def _checked(weights: Vector, count: int) -> Vector:
        if weights.size != count:
            raise Refusal(f"weights has {weights.size} values for {count} log-likelihoods.", "weights")
        check_weights(weights, "weights")
        if np.count_nonzero(weights) < 2:
            raise Refusal("At least two rows need a positive weight.", "weights")
        return weights


def refuse_constant_shift(first: Vector, second: Vector, names: str, *path: str | int) -> None:
    if np.ptp(first[:64] - second[:64]) > 1e-3 * abs(first[0] - second[0]):
        return
    differences = first - second
    shift = float(differences.mean())
    # jsonlite's four decimals leave a wobble of up to 2e-4.
    if abs(shift) > 1e-9 * abs(first).max() and np.ptp(differences) < min(2.1e-4, 1e-3 * abs(shift)):
        detail = f"The log-likelihoods of {names} differ only by a constant, {shift:.6g}, in every row."
        raise Refusal(f"{detail} One side has dropped a constant from its density; send both in full.", *path)


def _whitened(model: Supplied, scores: Matrix, hessian: Matrix, rows: Rows) -> Matrix:
    k = len(scores)
    if hessian.shape != (k, k):
        raise Refusal(f"hessian must be {k} by {k}, since scores has {k} columns.", "hessian")
    if model.n_parameters not in (None, k):
        detail = f"n_parameters is {model.n_parameters} but scores has {k} columns."
        raise Refusal(f"{detail} Every parameter, the dispersion too, needs a score.", "n_parameters")
    if not (np.diag(hessian) < 0).all():
        raise Refusal("hessian is not negative definite. Send the log-likelihood's own, not its negative.", "hessian")
    scales = np.sqrt(-np.diag(hessian))
    scaled = -hessian / np.outer(scales, scales)
    if abs(scaled - scaled.T).max() > 1e-3:
        raise Refusal("hessian is not symmetric.", "hessian")
    if np.linalg.eigvalsh(scaled + scaled.T)[0] < 1e-15:
        detail = "hessian is not negative definite: a parameter is aliased, the fit is no maximum, or digits were lost."
        raise Refusal(detail, "hessian")
    whitened = whitener((hessian + hessian.T) / 2) @ scores
    ratio = float(np.trace(rows.products(whitened, clustered=False))) / k
    if 0.5 * rows.n < ratio < 2 * rows.n and rows.n >= 50:
        raise Refusal("hessian looks like a mean over rows. Send the Hessian of the total log-likelihood.", "hessian")
    if np.sum((whitened @ rows.weights) ** 2) > max(ratio, 1.0):
        detail = "The scores do not add up to zero, so they are not from a maximum likelihood fit to these rows."
        raise Refusal(f"{detail} Check for a penalty, or for weights that are missing or already applied.", "scores")
    return whitened


def _contender(model: Supplied, supplied_rows: SuppliedRows) -> Contender:
    values = model.log_likelihoods[supplied_rows.used]
    if model.scores is None and model.hessian is None:
        return Contender(model.name, values, model.n_parameters)
    if model.scores is None or model.hessian is None:
        raise Refusal("Send both scores and hessian, or neither.", "scores" if model.scores is None else "hessian")
    if len(model.scores) != model.log_likelihoods.size:
        detail = f"scores has {len(model.scores)} rows for {model.log_likelihoods.size} log-likelihoods."
        raise Refusal(f"{detail} It takes one row per observation.", "scores")
    if model.scores.shape[1] > (limit := BUDGET.get().max_design_columns):
        raise Refusal(f"scores has more columns than the limit of {limit}.", "scores")
    scores = model.scores[supplied_rows.used].T
    whitened = _whitened(model, scores, model.hessian, supplied_rows.rows)
    return Contender(model.name, values, len(scores), lambda rows: whitened[:, rows])


def _check_nested(evidence: Evidence, extra: int) -> None:
    if evidence.coincide:
        return
    if extra == 0:
        raise Refusal("Nested models differ in n_parameters, but these have the same. Check relation.", "relation")
    if np.sign(extra) * evidence.lr < -1e-3 - 1e-4 * evidence.rows.n**0.5:
        detail = (
            "The larger model has the lower log-likelihood, so the models are not nested, or a fit did not converge."
        )
        raise Refusal(detail, "relation")


def _suspicions(evidence: Evidence) -> list[Notice]:
    a, b = (model.log_likelihoods[:5000] for model in (evidence.a, evidence.b))
    found = []
    if a.size >= 100 and np.ptp(a) * np.ptp(b) > 0 and np.corrcoef(a, b)[0, 1] < 0.1:
        detail = "The two vectors are almost uncorrelated, which is rare for one response. Are the rows in one order?"
        found.append(Notice("rows_may_be_misaligned", detail))
    if a.size >= 20 and 0 < np.std(a - b) < 0.01 and (np.round(a, 4) == a).all():
        detail = (
            "The log-likelihoods have four decimals, which is coarse beside their differences. In R, set digits = NA."
        )
        found.append(Notice("rounded_log_likelihoods", detail))
    return found


def _gather_evidence(a: Supplied, b: Supplied, rows: SuppliedRows) -> Evidence:
    if a.log_likelihoods.size != b.log_likelihoods.size:
        detail = f"a has {a.log_likelihoods.size} log-likelihoods but b has {b.log_likelihoods.size}."
        raise Refusal(f"{detail} Fit both models to the same rows.", "b", "log_likelihoods")
    contenders = []
    for side, model in (("a", a), ("b", b)):
        with about(f"Model {quote(model.name)}", side):
            contenders.append(_contender(model, rows))
    first, second = contenders
    if (a.scores is None) != (b.scores is None):
        raise Refusal("Send scores and hessian for both models, or for neither.", "a" if a.scores is None else "b")
    if (first.n_parameters is None) != (second.n_parameters is None):
        raise Refusal("Send n_parameters for both models.", "a" if first.n_parameters is None else "b", "n_parameters")
    refuse_constant_shift(first.log_likelihoods, second.log_likelihoods, "a and b", "b", "log_likelihoods")
    return Evidence(first, second, rows.rows)


def compare_supplied(
    a: Supplied, b: Supplied, relation: StatedRelation, boundary: bool, rows: SuppliedRows, options: VuongOptions
) -> tuple[Comparison, Evidence]:
    evidence = _gather_evidence(a, b, rows)
    extra, warnings = evidence.extra_parameters, _suspicions(evidence)
    if extra is None and relation != "non_nested":
        detail = f"The relation '{relation}' needs n_parameters, or scores and hessian, for both models."
        raise Refusal(detail, "a", "n_parameters")
    if relation == "nested" and extra is not None:
        _check_nested(evidence, extra)
    elif boundary:
        raise Refusal("boundary applies only to nested models.", "boundary")
    if options.assume_correct_model and relation in ("overlapping", "unknown") and evidence.eigenvalues is None:
        raise Refusal("assume_correct_model needs scores and hessian for both models.", "assume_correct_model")
    if relation == "unknown":
        warnings.append(
            Notice("relation_unknown", "The models are treated as overlapping, the safe choice for any pair.")
        )
    known = "overlapping" if relation == "unknown" else relation
    return compare(evidence, known, Nesting(int(boundary)), options, rows.summary | {"warnings": warnings}), evidence
