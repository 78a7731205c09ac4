"""Rows that sum or average other rows, as under a spreadsheet's table, and would pass for observations.

They are known by their values. One pass over a few columns finds the rows that come close. Each is then judged by the
chance that an observation would agree so well, column by column, with the rows that it seems to summarise.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from modelpick.arrays import Indices, Vector, inlined, lean_kernel
from modelpick.budget import checkpoint, map_shared
from modelpick.data.columns import Categories, Column, missing
from modelpick.errors import Refusal, quote_all
from modelpick.results import Notice

_SUM_OF_OTHERS, _SUM_ABOVE, _SUM_BELOW, _MEAN_ABOVE = range(4)
_DESCRIPTIONS = (
    "the sum of the other rows",
    "the sum of the rows above it",
    "the sum of the rows below it",
    "the mean of the rows above it",
)
_COLUMNS_SCANNED = 4
_MOST_CANDIDATES = 8  # of each column
_FOOT_ROWS = 4  # a total, a mean and the like may follow one another
_CLOSE = 0.01
_ALL_BUT_SIGN = 2**63 - 1
_GRID_SAMPLE = 1000
_SHARES_COMPARED = 20
# Chances of a coincidence. Only one row can be the sum of all the others, but any may be the sum of those above it.
_SUSPICIOUS = 1e-2
_UNLIKELY = 1e-3
_UNLIKELY_IN_ONE_COLUMN = 2e-4  # in a heavy tail, the largest value is often about the sum of the rest
_UNLIKELY_ANYWHERE = 1e-5
_UNLIKELY_IN_SOME_COLUMNS = 1e-8  # enough even if most columns disagree, as rates and shares do
_TOTAL_LABEL = re.compile(r"((grand |sub-?)?totals?|sum|all|average|mean):?", re.IGNORECASE)


@inlined
def _in_order(bits: int) -> int:
    """A float's bits as an integer that sorts as the float does, or the reverse. Their min and max vectorise."""
    return bits ^ ((bits >> 63) & _ALL_BUT_SIGN)


@inlined
def _summarise(values: Vector) -> tuple[int, float, float, float]:
    """The count, sum, least and greatest of the finite values."""
    count, total, least, most, bits = 0, 0.0, _ALL_BUT_SIGN, -_ALL_BUT_SIGN, values.view(np.int64)
    for i in range(values.size):
        finite, key = abs(values[i]) < math.inf, _in_order(bits[i])
        count, total = count + finite, total + (values[i] if finite else 0.0)
        least, most = min(least, key if finite else _ALL_BUT_SIGN), max(most, key if finite else -_ALL_BUT_SIGN)
    return count, total, np.int64(_in_order(least)).view(np.float64), np.int64(_in_order(most)).view(np.float64)


@lean_kernel
def _scan(values: Vector, found: Indices) -> int:
    """Fill `found` with 4 * row + kind for the rows that come close to a kind of summary, and count them."""
    (present, total, least, most), first, last = _summarise(values), 0, values.size - 1
    while first <= last and not math.isfinite(values[first]):
        first += 1
    while first <= last and not math.isfinite(values[last]):
        last -= 1
    # The middle is skipped: no value reaches the sums on either side, and sums of both signs meet some row by chance.
    beyond_reach = 2 * most if least >= 0 else -math.inf
    tail, in_tail, of_tail = last + 1, 0, 0.0
    while tail > first and (tail > last + 1 - _FOOT_ROWS or of_tail <= beyond_reach):
        tail -= 1
        if math.isfinite(values[tail]):
            in_tail, of_tail = in_tail + 1, of_tail + values[tail]
    count, seen, above, row = 0, 0, 0.0, first - 1
    while (row := row + 1) <= last:
        if first < row < tail and above > beyond_reach:
            row, seen, above = tail, present - in_tail, total - of_tail
        value = values[row]
        if not math.isfinite(value):
            continue
        kind, close = -1, _CLOSE * abs(value)
        if abs(total - 2 * value) < close:
            kind = _SUM_OF_OTHERS
        elif seen > 2 and abs(above - value) < close:
            kind = _SUM_ABOVE
        elif row < last - 2 and abs(total - above - 2 * value) < close:
            kind = _SUM_BELOW
        elif row > last - _FOOT_ROWS and seen > 2 and abs(above / seen - value) < _CLOSE * (most - least):
            kind = _MEAN_ABOVE
        if kind >= 0:
            count = min(count + 1, found.size)
            found[count - 1] = 4 * row + kind
        seen, above = seen + 1, above + value
    return count


def _grid(values: Vector) -> float:
    """The step of which all the values are multiples, or if they have none their least gap."""
    values = np.abs(values[:_GRID_SAMPLE])
    for scale in (1.0, 1e3, 1e6):
        scaled = values * scale
        if scaled.max() < 2**53 and (np.abs(scaled - np.rint(scaled)) <= 1e-13 * scaled).all():
            return float(np.gcd.reduce(np.rint(scaled).astype(np.int64))) / scale
    return float(np.diff(np.unique(np.append(values, 0))).min())


def _chance_of_sum(value: float, parts: Vector) -> float | None:
    """None unless the value is the sum of the parts, each of which may have been rounded."""
    parts = parts[parts != 0]
    miss, size = abs(value - parts.sum()), abs(value)
    if parts.size < 2 or miss >= _CLOSE * size:
        return None
    grid = max(_grid(np.append(value, parts)), 1e-7 * size)  # a sum may have been kept in single precision
    if miss > grid * math.sqrt(parts.size):
        return None
    ordered = np.sort(np.abs(parts))
    if parts.size == 2 or (ordered[1:] >= 1.9 * ordered[:-1])[1:].all():  # 1, 2, 3, and series that double
        return 1.0
    return float(min(max(2 * miss, grid) / size, 1) * min(ordered[-1] / size, 1))


def _chance_of_mean(value: float, parts: Vector) -> float | None:
    """None unless the value is the mean of the parts, rounded to its own last digit."""
    if parts.size < 3:
        return None
    step = next((10.0**-digits for digits in range(7) if round(value, digits) == value), 1e-7 * abs(value))
    if abs(value - parts.mean()) > 0.51 * step:
        return None
    if (parts == value).any() or math.isclose(2 * value, parts.min() + parts.max()):  # imputed, or a design's centre
        return 1.0
    return float(min(step / parts.std(), 1))


@dataclass(frozen=True)
class _Evidence:
    agreeing: list[str]
    """The columns in which the row is the summary."""
    compared: int
    chance: float


def _evidence(columns: Mapping[str, Column], row: int, kind: int) -> _Evidence:
    agreeing, compared, chances = [], 0, dict[tuple[float, ...], float]()
    for name, column in columns.items():
        if isinstance(column, Categories) or row >= column.size or not math.isfinite(value := float(column[row])):
            continue
        if kind == _SUM_OF_OTHERS:
            parts = np.delete(column, row)
        else:
            parts = column[row + 1 :] if kind == _SUM_BELOW else column[:row]
        parts = parts if math.isfinite(parts.sum()) else parts[np.isfinite(parts)]
        chance = None if kind == _MEAN_ABOVE else _chance_of_sum(value, parts)
        if chance is None and (chance := _chance_of_mean(value, parts)) is not None and kind != _MEAN_ABOVE:
            continue  # a row of totals often has the mean of a price or a rate, which says nothing either way
        compared += 1
        if chance is None and kind == _MEAN_ABOVE:  # a row of means has one in every column
            break
        if chance is not None:
            agreeing.append(name)
            shares = tuple(np.round(parts[:_SHARES_COMPARED] / (value or 1), 9))
            chances[shares] = min(chance, chances.get(shares, 1))  # a column and its multiples count once
    return _Evidence(agreeing, compared, math.prod(chances.values()))


def _lone_labels(columns: Mapping[str, Column], row: int) -> list[str]:
    """The labels that no other row has. A blank is one too."""
    return [
        column.levels[code] if code >= 0 else ""
        for column in columns.values()
        if isinstance(column, Categories) and row < len(column)
        if np.count_nonzero(column.codes == (code := column.codes[row])) == 1
    ]


def _is_summary(evidence: _Evidence, kind: int, labels: list[str], at_edge: bool) -> bool:
    agreeing, chance = len(evidence.agreeing), evidence.chance
    if any(map(_TOTAL_LABEL.fullmatch, labels)) and (at_edge or chance < _SUSPICIOUS):  # a label only breaks a tie
        return True
    if kind == _MEAN_ABOVE:
        return agreeing == evidence.compared > 1 and chance < _UNLIKELY_ANYWHERE
    if (agreeing > 1 and chance < _UNLIKELY_IN_SOME_COLUMNS) or ("" in labels and at_edge and chance < _UNLIKELY):
        return True
    if 2 * agreeing <= evidence.compared:
        return False
    if kind != _SUM_OF_OTHERS:
        return agreeing > 1 and chance < _UNLIKELY_ANYWHERE
    return chance < (_UNLIKELY if agreeing > 1 else _UNLIKELY_IN_ONE_COLUMN if at_edge else _UNLIKELY_ANYWHERE)


def _candidates(values: Vector) -> list[int]:
    found = np.empty(_MOST_CANDIDATES, np.int64)
    return list(found[: _scan(values, found)].tolist())


def check_for_totals(
    used: Mapping[str, Column], with_gaps: Sequence[Column], read_others: Callable[[], Mapping[str, Column]]
) -> list[Notice]:
    """Refuse a row that summarises others, and warn of one that may. Unused columns are read only to settle a doubt."""
    if len(lengths := set(map(len, used.values()))) != 1:
        return []
    scanned = list(islice((column for column in used.values() if isinstance(column, np.ndarray)), _COLUMNS_SCANNED))
    if not (candidates := set[int]().union(*map_shared(_candidates, scanned, rows := lengths.pop()))):
        return []
    dropped, columns, notices = np.any([np.zeros(rows, np.bool_), *map(missing, with_gaps)], axis=0), None, []
    for row, kind in (divmod(candidate, 4) for candidate in sorted(candidates)):
        checkpoint()
        if dropped[row] or not (evidence := _evidence(used, row, kind)).agreeing:
            continue
        at_edge = bool(dropped[:row].all() or dropped[row + 1 :].all())
        if (evidence.chance >= _SUSPICIOUS and not at_edge) or (
            kind == _MEAN_ABOVE and len(evidence.agreeing) < evidence.compared
        ):
            continue
        columns = columns or {**used, **read_others()}
        evidence = _evidence(columns, row, kind)
        finding = f"Row {row} is {_DESCRIPTIONS[kind]} in {quote_all(evidence.agreeing)}"
        if _is_summary(evidence, kind, _lone_labels(columns, row), at_edge):
            raise Refusal(f"{finding}, so it is no observation. Remove the rows of totals and averages.")
        if kind == _SUM_OF_OTHERS and evidence.chance < _SUSPICIOUS:
            notices.append(Notice("possible_total", f"{finding}. If it is a row of totals, remove it."))
    return notices
