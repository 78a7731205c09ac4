"""The loops over groups behind `group_integrals.py`. Rows starts[g] to starts[g + 1] are group g's.

With u a group's spherical effect, f(u) is the sum of its rows' log-densities at eta + scale * z * u, less u^2 / 2.
"""

import math

import numpy as np

from modelpick.arrays import Cube, Indices, Matrix, Vector, kernel, lean_kernel

# The lines of a search for the modes.
MODE, CURVATURE, REACH, BEST, STEP = range(5)
# The first nodes: the mode, and a probe on each side that gives the third and fourth derivatives by differences.
CENTRE, BELOW, ABOVE = range(3)
_LONGEST_MOVE = 4.0  # of a row's predictor in one step
_LEAST_CURVATURE = 0.01  # where f is not concave
FLAT_MODE = 0.5  # a curvature. A zero part can bring it near 0, where a rule's nodes must stop following it


@lean_kernel
def step_to_modes(
    jet: Matrix, weights: Vector, z: Vector, starts: Indices, scale: float, tolerance: float, state: Matrix
) -> bool:
    """One step of Newton's method in each group, or half the last one if that went down. True if none is needed."""
    done = True
    for g in range(starts.size - 1):
        u, value, slope, curve = state[MODE, g], 0.0, 0.0, 0.0
        for i in range(np.uint64(starts[g]), np.uint64(starts[g + 1])):
            value += weights[i] * jet[0, i]
            slope += weights[i] * z[i] * jet[1, i]
            curve += weights[i] * z[i] * z[i] * jet[2, i]
        value, curvature, reach = value - 0.5 * u * u, 1.0 - scale * scale * curve, abs(scale) * state[REACH, g]
        if value >= state[BEST, g] - 1e-7 * (1.0 + abs(value)) and abs(value) < math.inf:
            step = (scale * slope - u) / max(curvature, _LEAST_CURVATURE)
            step *= min(1.0, (_LONGEST_MOVE + reach * abs(u)) / (abs(step) * reach + 1e-300))
            state[CURVATURE, g], state[BEST, g] = curvature, value
            if step * step * max(curvature, reach * reach) < tolerance * tolerance:
                continue
            state[STEP, g] = step
            state[MODE, g] += step
        else:
            state[STEP, g] *= 0.5
            state[MODE, g] -= state[STEP, g]
        done = False
    return done


@lean_kernel
def shift(eta: Vector, z: Vector, starts: Indices, scale: float, effects: Vector, out: Vector) -> None:
    for g in range(effects.size):
        effect = scale * effects[g]
        for i in range(np.uint64(starts[g]), np.uint64(starts[g + 1])):
            out[i] = eta[i] + effect * z[i]


@lean_kernel
def sum_at_node(jet: Matrix, weighted: Matrix, z: Vector, slopes: Indices, starts: Indices, sums: Cube) -> None:
    """For each group and each line of `weighted`: its product with the line of the jet that `slopes` names, and its
    product with z times the next line, which is that line's derivative in the mean's predictor."""
    for j in range(len(weighted)):
        x, first, second = weighted[j], jet[slopes[j]], jet[slopes[j] + 1]
        for g in range(starts.size - 1):
            plain = moved = 0.0
            for i in range(np.uint64(starts[g]), np.uint64(starts[g + 1])):
                plain += x[i] * first[i]
                moved += x[i] * z[i] * second[i]
            sums[g, 0, j], sums[g, 1, j] = plain, moved


@lean_kernel
def add_weighted(jet: Matrix, starts: Indices, shares: Vector, total: Matrix) -> None:
    """Add each line of the jet, times its group's share. A node with no share may have overflowed."""
    for line in range(2, len(jet)):
        for g in range(shares.size):
            if shares[g] != 0.0:
                for i in range(np.uint64(starts[g]), np.uint64(starts[g + 1])):
                    total[line, i] += shares[g] * jet[line, i]


@kernel
def integrate(
    sums: Cube, nodes: Matrix, log_weights: Vector, scale: float, shares: Matrix, scores: Matrix, factors: Cube
) -> Vector:
    """Each group's log-integral, and its exact derivatives as the nodes follow the mode and its curvature.

    sums[k] has `sum_at_node`'s result at node k, whose last two lines are for z and for the value. theta is the
    coefficients and then the scale. A group's Hessian is the rows' own, with each node's times its share, plus
    a'b + b'a + c'c, where a is factors[g, :3], b is factors[g, 3:6] and c the rest. docs/theory.md derives it.
    """
    count, groups = nodes.shape
    size = scores.shape[1]
    last, width = size - 1, size + 1
    values, f = np.empty(groups), np.empty((3, count))
    f_theta, f_theta_u = np.empty((count, size)), np.empty((count, size))
    for g in range(groups):
        top = -math.inf
        for k in range(count):
            u, own = nodes[k, g], sums[k, g]
            for j in range(last):
                f_theta[k, j], f_theta_u[k, j] = own[j], scale * own[width + j]
            f_theta[k, last], f_theta_u[k, last] = u * own[last], own[last] + scale * u * own[width + last]
            f[0, k] = own[size] - 0.5 * u * u + log_weights[k]
            f[1, k], f[2, k] = scale * own[last] - u, scale * scale * own[width + last] - 1.0
            top = f[0, k] if f[0, k] > top else top
        mode, curvature, probe = nodes[CENTRE, g], -f[2, CENTRE], nodes[ABOVE, g] - nodes[CENTRE, g]
        follows = count == ABOVE + 1 or curvature > FLAT_MODE
        curvature = curvature if follows else FLAT_MODE
        mass = in_mode = in_width = 0.0
        for k in range(count):
            shares[k, g] = math.exp(f[0, k] - top) if f[0, k] > top - 40.0 else 0.0
            if shares[k, g] > 0.0:
                mass += shares[k, g]
                in_mode += shares[k, g] * f[1, k]
                in_width += shares[k, g] * f[1, k] * (nodes[k, g] - mode)
        # The log-integral's derivatives in the nodes' centre and log width; 0 for an exact rule, 1 for Laplace's width.
        in_mode, in_width = (in_mode / mass, 1.0 + in_width / mass) if follows else (0.0, 0.0)
        curvature_slope = (f[2, BELOW] - f[2, ABOVE]) / (2.0 * probe)
        of_curve = in_width / (2.0 * curvature)
        of_slope = (in_mode - of_curve * curvature_slope) / curvature
        values[g] = top + math.log(mass) - 0.5 * math.log(curvature) + of_slope * f[1, CENTRE]
        parts, score = factors[g], scores[g]
        mode_move, width_move = parts[3], parts[4]
        parts[5, last] = 1.0
        for j in range(size if follows else 0):
            mode_move[j] = f_theta_u[CENTRE, j] / curvature
            change = (f_theta_u[BELOW, j] - f_theta_u[ABOVE, j]) / (2.0 * probe) + curvature_slope * mode_move[j]
            width_move[j] = -change / (2.0 * curvature)
        for k in range(count):
            shares[k, g] /= mass
            if shares[k, g] > 0.0:
                for j in range(size):
                    parts[6 + k, j] = f_theta[k, j] + f[1, k] * (mode_move[j] + (nodes[k, g] - mode) * width_move[j])
                    score[j] += shares[k, g] * parts[6 + k, j]
        for k in range(count):
            root = math.sqrt(shares[k, g])
            for j in range(size):
                parts[6 + k, j] = root * (parts[6 + k, j] - score[j])
        shares[CENTRE, g] -= 2.0 * of_curve / probe**2
        shares[BELOW, g] = of_curve / probe**2 - of_slope / (2.0 * probe)
        shares[ABOVE, g] = of_curve / probe**2 + of_slope / (2.0 * probe)
        level = tilt = 0.0
        bend = 3.0 * in_width - 1.0
        for k in range(count):
            share = shares[k, g]
            if share != 0.0:
                offset = nodes[k, g] - mode if k > ABOVE else 0.0
                u, own = nodes[k, g], sums[k, g]
                level += share * f[2, k]
                tilt += share * f[2, k] * offset
                bend += share * f[2, k] * offset * offset
                for j in range(size):
                    parts[0, j] += share * f_theta_u[k, j]
                    parts[1, j] += share * offset * f_theta_u[k, j]
                for j in range(last):
                    parts[2, j] += share * u * own[width + j]
                parts[2, last] += 0.5 * share * u * u * own[width + last]
        for j in range(size):
            parts[0, j] += 0.5 * level * mode_move[j] + tilt * width_move[j]
            parts[1, j] += 0.5 * bend * width_move[j]
            score[j] += width_move[j]
    return values
