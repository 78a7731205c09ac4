"""Circuits: sets of one-column terms with one exact dependence, such as a full set of one-hot columns.

Any one member of a circuit can go at no cost, so V does not exist. The drop tree gets one from a slight ridge on each
circuit's last member, which raises every RSS by no more than `Ridge` says.

A model that lacks one member, or none, has the same fit whichever that is. Of such twins the tree reports only the one
that lacks the last member, and `with_twins` supplies the others.
"""

import math
from typing import NamedTuple

import numpy as np

from modelpick.arrays import Indices, Masks, Matrix, Vector

NEGLIGIBLE_SHARE = 1e-12  # of a column; well below what the scorer calls aliased
_LEAST_SHARE = 1e-3  # that a member has in its circuit's dependence; with less, the ridge would cost too much
_RIDGE_RANGE = 1e-7, 1e-4


class Ridge(NamedTuple):
    """With the ridge, a model's RSS is at most its own times `factor`, plus `shift`."""

    factor: float = 1.0
    shift: float = 0.0


def find_members(inverse: Matrix, lasts: Indices, plain: Masks) -> Masks | None:
    """Each circuit's columns, unless circuits overlap or hold a column that is not `plain`.

    `inverse` is that of the design's triangle, with 1 on the diagonal of the `lasts`. Their rows are the dependences.
    """
    shares = abs(inverse[lasts])
    members: Masks = shares > NEGLIGIBLE_SHARE
    simple = (members.sum(axis=0) <= plain).all() and (shares[members] > _LEAST_SHARE).all()
    return members if simple else None


def add_ridge(inverse: Matrix, lasts: Indices, members: Masks, effects: Vector, rss: float, rounding: float) -> Ridge:
    """Scale the rows of the `lasts`, for the ridge that costs about as much as the rounding that it causes.

    A ridge e adds at most e c^2, where c is the last member's coefficient in a model's own fit. If the model lacks
    member i, c is that fit's coefficient of i in the design without the `lasts`, over i's share in the dependence. And
    that coefficient differs from the full model's by at most the root of V_ii times the rise in the RSS.
    """
    variances = (np.delete(inverse, lasts, axis=0) ** 2).sum(axis=0)
    squared_shares = np.where(members, inverse[lasts] ** 2, np.inf)
    level = 2 * float(((effects @ inverse) ** 2 / squared_shares).max(axis=1).sum())
    slope = 2 * float((variances / squared_shares).max(axis=1).sum())
    ridge = float(np.clip(np.sqrt(np.divide(rounding * rss, level)), *_RIDGE_RANGE))
    inverse[lasts] /= math.sqrt(ridge)
    return Ridge(1 + ridge * slope, ridge * (level - slope * rss))


def with_twins(masks: Masks, circuits: list[Indices], most: int) -> Masks:
    """The models, and for each the `most` twins of each size that come first in a tie, which favours earlier terms."""
    sources, counts = np.arange(len(masks)), masks.sum(axis=1)
    for terms in circuits:
        complete = np.flatnonzero(masks[:, terms[:-1]].all(axis=1) & ~masks[:, terms[-1]])
        # Each variant takes the last member, and loses another or none.
        variants = np.repeat(complete, terms.size)
        twins = masks[variants]
        twins[:, terms] = np.tile(~np.eye(terms.size, k=-1, dtype=np.bool_), (complete.size, 1))
        masks, sources = np.concatenate([masks, twins]), np.append(sources, sources[variants])
        groups = sources * (len(circuits) + 1) + masks.sum(axis=1) - counts[sources]
        order = np.lexsort([*np.packbits(~masks, axis=1).T[::-1], groups])
        kept = order[np.arange(order.size) - np.searchsorted(groups[order], groups[order]) < most]
        masks, sources = masks[kept], sources[kept]
    return masks
