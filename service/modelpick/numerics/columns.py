"""A design's products, from its columns where they lie: no number is copied, and no factor becomes dummies."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise, starmap
from typing import Annotated, Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.extending import intrinsic
from numpy.typing import NDArray

from modelpick.arrays import Indices, Matrix, Vector, inlined, kernel
from modelpick.budget import checkpoint, map_shared

Codes: TypeAlias = Annotated[NDArray[np.uint32], numba.uint32[:, ::1]]
"""One row per factor. Unsigned, so that a kernel need not look out for negative indices."""
Sums = TypeVar("Sums", bound=tuple[Any, ...])

_TILE = 136  # rows that are worked on at once; a power of two would make the columns share cache lines
_RUN = 8192  # rows between two visits to the interpreter
_RUN_CELLS = 130_000
_HELD_CELLS = 4_000_000  # of sums that wait to be added up
_WORK_PER_CALL = 2_000_000_000
_BATCH_CELLS = 200_000
_PROBED_ROWS = 512
_FOURS_FROM = 4  # rows for each code, from which summing four columns at once pays for its table
SAFE_SQUARES = 1e-200, 1e200
"""Sums of squares that are far from underflow and overflow."""
NO_CODES = np.empty((0, 0), np.uint32)


def rough_centre(values: Vector) -> float:
    """Near enough to the mean that little cancels, without a pass over the rows."""
    return float(values[:: max(values.size // _PROBED_ROWS, 1)].mean())


def batches(count: int, length: int, least: int = 1) -> list[slice]:
    """Of some vectors of that length: few enough at a time to stay in cache."""
    return list(starmap(slice, pairwise([*range(0, count, max(_BATCH_CELLS // (length + 1) + 1, least)), count])))


class Runs:
    """The data rows, cut into runs that spare cores share. The cuts and the order of sums depend on the sizes alone."""

    def __init__(self, rows: int, size: int = 0, dummies: int = 0, height: int = 1) -> None:
        """Each run gives `size` by `size` sums, for columns of which some are dummies, from `height` values a row."""
        length = min(max(_RUN, rows // 24), 2 * _RUN, max(_RUN_CELLS // height, _TILE))
        length = max(length, min(dummies * dummies // 4, 16 * _RUN_CELLS // height))  # to pay for clearing the sums
        self.rows, self.edges = (
            rows,
            [(start, min(start + length, rows)) for start in range(0, rows, length)] or [(0, 0)],
        )
        self._lanes = min(len(self.edges), max(2, _HELD_CELLS // (size * size + _RUN_CELLS)))

    def each(self, function: Callable[[int, int], None]) -> None:
        map_shared(lambda run: function(*run), self.edges, self.rows)

    def sum(self, function: Callable[[int, int], Sums]) -> Sums:
        if self._lanes == 1:
            checkpoint()
            return function(0, self.rows)

        def add(a: Sums, b: Sums) -> Sums:
            return cast(Sums, tuple(map(operator.add, a, b)))

        def in_run(run: tuple[int, int]) -> Sums:
            checkpoint()
            return function(*run)

        def in_lane(lane: int) -> Sums:
            return reduce(add, map(in_run, self.edges[lane :: self._lanes]))

        return reduce(add, map_shared(in_lane, range(self._lanes), self.rows))


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.float64)(numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, address: Any) -> Any:
    """Ask for a cache line without waiting for it. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        read_data_soon = flag(0), flag(2), flag(1)
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind),
            [builder.inttoptr(arguments[0], pointer), *read_data_soon],
        )

    return numba.void(numba.int64), generate


@inlined
def _column(address: int, start: int, count: int) -> Vector:
    column: Vector = numba.carray(_pointer(address + 8 * start), count)
    return column


@kernel
def _load(addresses: Indices, centres: Vector, start: int, count: int, block: Matrix) -> None:
    for j in range(addresses.size):
        source, centre = _column(addresses[j], start, count), centres[j]
        for i in range(count):
            block[j, i] = source[i] - centre if addresses[j] else 1.0


@kernel
def _gather(addresses: Indices, centres: Vector, rows: Indices, block: Matrix) -> None:
    for j in range(addresses.size):
        source, centre = _column(addresses[j], 0, 0), centres[j]
        for i in range(rows.size):
            block[j, i] = source[np.uint64(rows[i])] - centre if addresses[j] else 1.0


@kernel
def add_combination(
    addresses: Indices, centres: Vector, codes: Codes, coefficients: Vector, start: int, predictor: Vector
) -> None:
    first = int(addresses.size > 0 and addresses[0] == 0)
    last = first + (addresses.size - first) // 4 * 4 * addresses[first:].all()
    for j in range(first, last, 4):  # four at a time, since memory serves several streams faster than one
        w, x = _column(addresses[j], start, predictor.size), _column(addresses[j + 1], start, predictor.size)
        y, z = _column(addresses[j + 2], start, predictor.size), _column(addresses[j + 3], start, predictor.size)
        a, b, c, d = coefficients[j], coefficients[j + 1], coefficients[j + 2], coefficients[j + 3]
        p, q, r, s = centres[j], centres[j + 1], centres[j + 2], centres[j + 3]
        for i in range(predictor.size):
            predictor[i] += a * (w[i] - p) + b * (x[i] - q) + c * (y[i] - r) + d * (z[i] - s)
    for j in range(addresses.size):
        if first <= j < last:
            continue
        source, centre, factor = _column(addresses[j], start, predictor.size), centres[j], coefficients[j]
        for i in range(predictor.size):
            predictor[i] += factor * (source[i] - centre) if addresses[j] else factor
    for term in range(len(codes)):
        levels = codes[term, start:]
        for i in range(predictor.size):
            predictor[i] += coefficients[levels[i]]


@kernel
def column_sums(addresses: Indices, centres: Vector, codes: Codes, size: int, values: Vector, start: int) -> Vector:
    sums = np.zeros(size)
    for j in range(addresses.size):
        source, centre, total = _column(addresses[j], start, values.size), centres[j], 0.0
        for i in range(values.size):
            total += values[i] * (source[i] - centre) if addresses[j] else values[i]
        sums[j] = total
    for term in range(len(codes)):
        levels = codes[term, start:]
        for i in range(values.size):
            sums[levels[i]] += values[i]
    return sums


@inlined
def _add_four(sums: Vector, at: int, four: tuple[float, float, float, float]) -> None:
    for j in range(4):
        sums[at + j] += four[j]


@inlined
def _add_products(sums: Matrix, left: Matrix, right: Matrix, count: int, symmetric: bool) -> None:
    """Four by four, so that the sixteen sums stay in registers. That and symmetry make it faster than BLAS."""
    for a in range(0, len(left), 4):
        for b in range(0, a + 1 if symmetric else len(right), 4):
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = s0 = s1 = s2 = s3 = 0.0
            p, q, r, s = left[a], left[a + 1], left[a + 2], left[a + 3]
            w, x, y, z = right[b], right[b + 1], right[b + 2], right[b + 3]
            for i in range(count):
                p0, p1, p2, p3 = p0 + p[i] * w[i], p1 + p[i] * x[i], p2 + p[i] * y[i], p3 + p[i] * z[i]
                q0, q1, q2, q3 = q0 + q[i] * w[i], q1 + q[i] * x[i], q2 + q[i] * y[i], q3 + q[i] * z[i]
                r0, r1, r2, r3 = r0 + r[i] * w[i], r1 + r[i] * x[i], r2 + r[i] * y[i], r3 + r[i] * z[i]
                s0, s1, s2, s3 = s0 + s[i] * w[i], s1 + s[i] * x[i], s2 + s[i] * y[i], s3 + s[i] * z[i]
            _add_four(sums[a], b, (p0, p1, p2, p3))
            _add_four(sums[a + 1], b, (q0, q1, q2, q3))
            _add_four(sums[a + 2], b, (r0, r1, r2, r3))
            _add_four(sums[a + 3], b, (s0, s1, s2, s3))


@inlined
def _tile(height: int) -> Matrix:
    """Its rows start on cache lines."""
    cells = np.empty(height * _TILE + 8)
    first = (8 - cells.ctypes.data // 8 % 8) % 8
    return cells[int(first) : int(first) + height * _TILE].reshape(height, _TILE)


@inlined
def _prefetch_tile(address: int, start: int) -> None:
    """A tile is too short a stream for the processor to foresee the next."""
    for i in range(start, start + _TILE * (address != 0), 8):
        _prefetch(address + 8 * i)


@kernel
def column_products(
    addresses: Indices,
    centres: Vector,
    others: Indices,
    their_centres: Vector,
    same: bool,
    values: Vector,
    slopes: Vector,
    start: int,
) -> tuple[Matrix, Vector]:
    """X' diag(values) Z, and X' slopes, which costs nothing more."""
    ones = int(same and addresses.size > 0 and addresses[0] == 0)  # their products are sums too
    height, width = (addresses.size - ones + 3) // 4 * 4, (others.size - ones + 3) // 4 * 4
    left, right, sums = _tile(height + ones), _tile(width + ones), np.zeros((height, width))
    left[addresses.size :], right[others.size :] = 0.0, 0.0
    of_values, of_slopes = np.zeros(addresses.size), np.zeros(addresses.size)
    for first in range(0, values.size, _TILE):
        count, weights, factors = min(_TILE, values.size - first), values[first:], slopes[first:]
        if not same:
            _load(others, their_centres, start + first, count, right)
        for j in range(addresses.size):
            source, centre, with_values, with_slopes = _column(addresses[j], start + first, count), centres[j], 0.0, 0.0
            for i in range(count):
                value = source[i] - centre if addresses[j] else 1.0
                with_values, with_slopes = with_values + weights[i] * value, with_slopes + factors[i] * value
                left[j, i] = weights[i] * value
                if same:
                    right[j, i] = value
            of_values[j], of_slopes[j] = of_values[j] + with_values, of_slopes[j] + with_slopes
            _prefetch_tile(addresses[j], start + first + _TILE)
        _add_products(sums, left[ones:], right[ones:], count, same)
    products = np.empty((addresses.size, others.size))
    for a in range(addresses.size):
        for b in range(others.size):
            row, column = (b, a) if same and b > a else (a, b)
            products[a, b] = of_values[row] if column < ones else sums[row - ones, column - ones]
    return products, of_slopes


@kernel
def _squared_lengths(addresses: Indices, centres: Vector, mixing: Matrix, start: int, out: Vector) -> None:
    """Of each data row's combinations of the columns. Four at a time, for which `mixing` is padded with zeros."""
    block, images = _tile(addresses.size + 3), _tile(4)
    block[addresses.size :] = 0.0
    for first in range(0, out.size, _TILE):
        count, lengths = min(_TILE, out.size - first), out[first:]
        _load(addresses, centres, start + first, count, block)
        for address in addresses:
            _prefetch_tile(address, start + first + _TILE)
        for a in range(0, len(mixing), 4):
            images[:] = 0.0
            for b in range(0, addresses.size, 4):
                for k in range(4):
                    p, q, r, s = mixing[a + k, b], mixing[a + k, b + 1], mixing[a + k, b + 2], mixing[a + k, b + 3]
                    for i in range(count if p or q or r or s else 0):
                        images[k, i] += (
                            p * block[b, i] + q * block[b + 1, i] + r * block[b + 2, i] + s * block[b + 3, i]
                        )
            for i in range(count):
                lengths[i] += images[0, i] ** 2 + images[1, i] ** 2 + images[2, i] ** 2 + images[3, i] ** 2


@inlined
def _sum_four_by_code(
    addresses: Indices, centres: Vector, codes: Codes, values: Vector, start: int, out: Matrix
) -> None:
    """A row of `out` holds a code's four sums, so that they share a cache line."""
    w, x = _column(addresses[0], start, values.size), _column(addresses[1], start, values.size)
    y, z = _column(addresses[2], start, values.size), _column(addresses[3], start, values.size)
    p, q, r, s = centres[0], centres[1], centres[2], centres[3]
    for term in range(len(codes)):
        levels = codes[term, start:]
        for i in range(values.size):
            level, value = levels[i], values[i]
            out[level, 0] += value * (w[i] - p)
            out[level, 1] += value * (x[i] - q)
            out[level, 2] += value * (y[i] - r)
            out[level, 3] += value * (z[i] - s)


@kernel
def _add_by_codes(sums: Matrix, addresses: Indices, centres: Vector, codes: Codes, values: Vector, start: int) -> None:
    """The products of numbers with coded columns."""
    numbers = np.flatnonzero(addresses)[: addresses.size * (len(codes) * values.size > _FOURS_FROM * sums.shape[1])]
    numbers = numbers[: numbers.size - (numbers.size % 4 == 1)]
    for first in range(0, numbers.size, 4):
        four, table = numbers[np.minimum(first + np.arange(4), numbers.size - 1)], np.zeros((sums.shape[1], 4))
        _sum_four_by_code(addresses[four], centres[four], codes, values, start, table)
        for place, j in enumerate(numbers[first : first + 4]):
            for level in range(len(table)):
                sums[j, level] += table[level, place]
    for j in range(addresses.size):
        if addresses[j] and numbers.size and j <= numbers[-1]:
            continue
        source, centre, target = _column(addresses[j], start, values.size), centres[j], sums[j]
        for term in range(len(codes)):
            levels = codes[term, start:]
            for i in range(values.size):
                target[levels[i]] += values[i] * (source[i] - centre) if addresses[j] else values[i]


@kernel
def cross_tabulate(sums: Matrix, codes: Codes, others: Codes, values: Vector, start: int, shift: int) -> None:
    """`shift` is the code of the first column of `sums`."""
    for term in range(len(codes)):
        for other in range(len(others)):
            levels, theirs = codes[term, start:], others[other, start:]
            for i in range(values.size):
                sums[levels[i], theirs[i] - shift] += values[i]


class Columns:
    """First numbers, each less its centre, and then dummies. A vector of values covers the rows from `start` on.

    `numbers` are contiguous, and None stands for ones. Each row of `codes` is a term: the column that is 1 in each row.
    """

    def __init__(
        self,
        numbers: Sequence[Vector | None] | Matrix,
        centres: Vector | None = None,
        codes: Codes = NO_CODES,
        dummies: int = 0,
    ) -> None:
        self.numbers, self.codes, self.dummies, self.size = numbers, codes, dummies, len(numbers) + dummies
        self.centres = np.zeros(len(numbers)) if centres is None else centres
        # Kernels take the columns by address, since numba has no cheap way to pass a list of arrays.
        if isinstance(numbers, np.ndarray):
            self.numbers = numbers = np.ascontiguousarray(numbers, np.float64)
            self.addresses = np.arange(len(numbers)) * (8 * numbers.shape[1]) + numbers.ctypes.data
        else:
            assert all(
                column is None or (column.flags.c_contiguous and column.dtype == np.float64) for column in numbers
            )
            self.addresses = np.array([0 if column is None else column.ctypes.data for column in numbers], np.int64)

    def add_to(self, predictor: Vector, coefficients: Vector, start: int) -> None:
        add_combination(self.addresses, self.centres, self.codes, coefficients, start, predictor)

    def sums(self, values: Vector, start: int) -> Vector:
        return column_sums(self.addresses, self.centres, self.codes, self.size, values, start)

    def products(self, other: "Columns", values: Vector, start: int) -> Matrix:
        height, width = len(self.numbers), len(other.numbers)
        operands = self.addresses, self.centres, other.addresses, other.centres, other is self
        length = max(_WORK_PER_CALL // (height * width + 1), _TILE)
        dense = column_products(*operands, values[:length], values, start)[0]
        for first in range(length, values.size, length):
            checkpoint()
            dense += column_products(*operands, values[first : first + length], values, start + first)[0]
        if dense.shape == (self.size, other.size):
            return dense
        products = np.zeros((self.size, other.size))
        products[:height, :width] = dense
        _add_by_codes(products, self.addresses, self.centres, other.codes, values, start)
        cross_tabulate(products, self.codes, other.codes, values, start, 0)
        mirror = products if other is self else np.zeros((width, self.size))
        if other is not self:
            _add_by_codes(mirror, other.addresses, other.centres, self.codes, values, start)
        products[height:, :width] = mirror[:width, height:].T
        return products

    def squared_lengths(self, mixing: Matrix, start: int, stop: int) -> Vector:
        """Of each data row's combinations of the numbers, one to a row of `mixing`."""
        (height, width), lengths = mixing.shape, np.zeros(stop - start)
        padded = np.zeros((height + -height % 4, width + 3))
        padded[:height, :width] = mixing
        _squared_lengths(self.addresses, self.centres, padded, start, lengths)
        return lengths

    def sums_by_code(self, values: Vector, groups: Codes, count: int) -> Matrix:
        """X'v in each of `count` groups, one group to a column."""
        sums = np.zeros((self.size, count))
        _add_by_codes(sums, self.addresses, self.centres, groups, values, 0)
        cross_tabulate(sums, self.codes, groups, values, 0, 0)
        return sums

    def shared_sums_by_code(self, values: Vector, groups: Codes, count: int) -> Matrix:
        """The same, on spare cores."""
        sums = np.empty((self.size, count))

        def fill(places: slice, some: Columns) -> None:
            sums[places] = some.sums_by_code(values, groups, count)

        self.in_batches(fill, values.size, least=4)
        return sums

    def in_batches(self, function: Callable[[slice, "Columns"], None], rows: int, least: int = 1) -> None:
        """Call a function with some columns at a time and their places, on spare cores. Dummies stay together."""
        count = len(self.numbers)
        if self.size * rows <= _BATCH_CELLS:
            function(slice(None), self)
            return
        parts = [(some, Columns(self.numbers[some], self.centres[some])) for some in batches(count, rows, least)]
        if self.dummies:
            parts.insert(0, (slice(count, None), Columns([], None, self.codes - np.uint32(count), self.dummies)))
        map_shared(lambda part: function(*part), parts, rows)

    def block(self, start: int, stop: int) -> Matrix:
        """The numbers in a run of rows."""
        block = np.empty((len(self.numbers), stop - start))
        _load(self.addresses, self.centres, start, stop - start, block)
        return block

    def touched(self, rows: Indices) -> tuple[Indices, Matrix]:
        """The columns that are not 0 in all these rows, and their values there."""
        taken, count = self.take(rows), len(self.numbers)
        if not len(self.codes):
            return np.arange(count), np.asarray(taken.numbers)
        dummies, places = np.unique(taken.codes, return_inverse=True)
        values = np.zeros((count + dummies.size, rows.size))
        values[:count] = taken.numbers
        for term in places.reshape(taken.codes.shape):
            values[count + term, np.arange(rows.size)] += 1
        return np.append(np.arange(count), dummies), values

    def take(self, rows: Indices) -> "Columns":
        numbers = np.empty((len(self.numbers), rows.size))
        _gather(self.addresses, self.centres, np.ascontiguousarray(rows, np.int64), numbers)
        codes = self.codes.take(rows, axis=1) if len(self.codes) else self.codes
        return Columns(numbers, None, codes, self.dummies)
