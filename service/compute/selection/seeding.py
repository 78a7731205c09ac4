"""Good models to start an exact search from. They only speed it up, unless it runs out of time."""

import numpy as np

from service.compute.arrays import Indices, Vector
from service.compute.design.space import Space
from service.compute.selection.leaderboard import Leaderboard
from service.compute.selection.walker import Walker, switched, walker_for

_PATIENCE = 3  # forward steps without a better model


def _losses(board: Leaderboard, walker: Walker, terms: Indices) -> Vector:
    """Of the neighbours, by AIC's order where the criterion would take a pass over the rows."""
    fits = walker.neighbours(terms)
    if board.criterion.needs_rows:
        return np.fmin(fits.deviance + 2 * fits.k, np.inf)
    return np.fmin(board.criterion.loss(fits, board.scorer.context), np.inf)


def seed(board: Leaderboard, space: Space) -> None:
    """Forward selection, and then single additions and removals while they help."""
    walker = walker_for(board.scorer, space.fixed)
    size, best, stalled, path = int(space.fixed.sum()), np.inf, 0, []
    while size < space.most and (stalled < _PATIENCE or size < space.fewest or board.per_size):
        terms = space.entrants(walker.mask).nonzero()[0]
        losses = _losses(board, walker, terms)
        choice = losses.argmin()
        if losses[choice] == np.inf:
            break
        best, stalled = (losses[choice], 0) if losses[choice] < best else (best, stalled + 1)
        size += 1
        board.greedy_rss[size] = walker.neighbours(terms[choice : choice + 1]).rss[0]
        walker.switch(terms[choice])
        if size >= space.fewest:
            path.append(walker.mask.copy())
        if size % 64 == 0 and path:  # in case time runs out
            board.offer(path[-1][None])
    board.offer(np.array(path if board.per_size else path[-_PATIENCE - 2 :]))

    while board.standings.masks.size:
        leader = board.standings.masks[0]
        for term in np.flatnonzero(leader != walker.mask).tolist():
            walker.switch(term)
        size = int(leader.sum())
        terms = np.flatnonzero(
            space.entrants(leader) & (size < space.most) | space.leavers(leader) & (size > space.fewest)
        )
        board.offer(switched(leader, terms[np.argsort(_losses(board, walker, terms))[: board.top + 2]]))
        if (board.standings.masks[0] == leader).all():
            break
