"""Where a plot's numbered badges go, so that none hides another. Positions are [points, 2], in typographic points."""

import numpy as np
from scipy.spatial.distance import cdist

DIAMETER = 14
_LEGIBLE = 11  # two badges this far apart overlap, and still show their numbers
_CLEAR_OF_A_DOT = DIAMETER / 2 + 5
_STEP = 3


def badge_places(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """A badge lies on its point. Where points crowd, it takes the nearest free place between the two corners."""
    crowded = (cdist(points, points) < _LEGIBLE).sum(1) > 1
    sides = (np.arange(low + DIAMETER / 2, high - DIAMETER / 2, _STEP) for low, high in corners.T)
    grid = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)
    hidden = (cdist(grid, points) < np.where(crowded, _CLEAR_OF_A_DOT, DIAMETER)).sum(1)
    places = points.copy()
    for index in np.flatnonzero(crowded):
        freest = grid[hidden == hidden.min()]
        places[index] = freest[cdist(freest, points[[index]]).argmin()]
        hidden += cdist(grid, places[[index]])[:, 0] < DIAMETER
    return places
