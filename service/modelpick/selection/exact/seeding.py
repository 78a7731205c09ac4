"""Good models to start an exact search from. They only speed it up, unless it runs out of time."""

import time
from itertools import cycle

import numpy as np

from modelpick.arrays import Indices, Mask, Masks, Vector
from modelpick.criteria.definitions import Fits
from modelpick.selection.exact.leaderboard import Leaderboard
from modelpick.selection.scoring.walker import switched
from modelpick.selection.space import Space

_MANY = 20  # models to return; single switches seldom supply more good ones
_STEPS_PER_OFFER = 64
_PATIENCE = 3  # forward steps without a better model
_TENURES = range(5, 16)  # steps for which a switched term must stay, taken in turn so that no cycle lasts


def _needs_traces(board: Leaderboard) -> bool:
    context = board.scorer.context
    return board.criterion.needs_rows and (context.dependent or context.quasi_likelihood)


def _losses(board: Leaderboard, fits: Fits) -> Vector:
    """In AIC's order where the criterion would take a pass over the rows, unless AIC is no guide."""
    if board.criterion.needs_rows and not _needs_traces(board):
        return np.fmin(fits.deviance + 2 * fits.k, np.inf)
    return np.fmin(board.criterion.loss(fits, board.scorer.context), np.inf)


def _cheapest_switches(leader: Mask, terms: Indices, costs: Vector, count: int) -> Masks:
    """The best `count` models, if each term's cost of being switched did not depend on the others."""
    masks, totals = leader[None], np.zeros(1)
    for term, cost in sorted(zip(terms.tolist(), costs.tolist(), strict=True), key=lambda pair: pair[1]):
        if totals.size == count and cost >= totals[-1]:
            break
        others = masks.copy()
        others[:, term] ^= True
        totals = np.append(totals, totals + cost)
        best = np.argsort(totals, kind="stable")[:count]
        masks, totals = np.concatenate([masks, others])[best], totals[best]
    return masks


def _switchable(space: Space, mask: Mask) -> Indices:
    size = int(mask.sum())
    return np.flatnonzero(space.entrants(mask) & (size < space.most) | space.leavers(mask) & (size > space.fewest))


def seed(board: Leaderboard, space: Space) -> None:
    """Forward selection, and then single additions and removals while they help."""
    walker = board.scorer.walker(space.fixed, _needs_traces(board))
    size, best, stalled, path = int(space.fixed.sum()), np.inf, 0, []
    while size < space.most and (stalled < _PATIENCE or size < space.fewest or board.per_size):
        terms = space.entrants(walker.mask).nonzero()[0]
        fits = walker.neighbours(terms)
        losses = _losses(board, fits)
        choice = losses.argmin()
        if losses[choice] == np.inf:
            break
        best, stalled = (losses[choice], 0) if losses[choice] < best else (best, stalled + 1)
        size += 1
        board.greedy[:, size] = fits.rss[choice], fits.k[choice]
        walker.switch(terms[choice])
        if size >= space.fewest:
            path.append(walker.mask.copy())
        if path and (size % _STEPS_PER_OFFER == 0 or not board.scorer.context.least_squares):  # in case time runs out
            board.offer(path[-1][None])
    board.offer(np.array(path if board.per_size else path[-_PATIENCE - 2 :]))

    while board.standings.masks.size:  # each turn finds a better leader, or is the last
        leader = board.standings.masks[0]
        for term in np.flatnonzero(leader != walker.mask).tolist():
            walker.switch(term)
        terms = _switchable(space, leader)
        losses = _losses(board, walker.neighbours(terms))
        board.offer(switched(leader, terms[np.argsort(losses)[: board.top + 2]]))
        if (board.standings.masks[0] == leader).all():
            if board.top > _MANY and board.scorer.context.least_squares and not board.criterion.needs_rows:
                runners_up = _cheapest_switches(leader, terms, losses - board.standings.losses[0], 2 * board.top)
                board.offer(runners_up[space.admits(runners_up)])
            break


def tabu_search(board: Leaderboard, space: Space, seconds: float) -> None:
    """Glover's method, from the leader: always the best switch, even uphill, that undoes no recent one."""
    until, barred_until = time.thread_time() + seconds, np.zeros(space.free.size)
    walker = board.scorer.walker(board.standings.masks[0])
    for step, tenure in enumerate(cycle(_TENURES)):
        terms = _switchable(space, walker.mask)
        if time.thread_time() > until or not terms.size:
            return
        losses, sizes = _losses(board, walker.neighbours(terms)), walker.mask.sum() + 1 - 2 * walker.mask[terms]
        board.offer(switched(walker.mask, terms[losses < board.standings.cutoffs[sizes]]))
        losses[barred_until[terms] > step] = np.inf
        if losses.min() == np.inf:
            return
        walker.switch(term := terms[losses.argmin()])
        barred_until[term] = step + tenure
