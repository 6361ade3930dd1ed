"""Pairs two sets of things at the least total cost."""

from vividnet_ros.scene.planar.polygons import Array


def best_pairs(costs: Array, maximize: bool = False) -> tuple[Array, Array]:
    """Returns the rows and the columns of the optimal assignment."""
    # SciPy's optimisers take 30 MB in each node that imports them, and several nodes may never need them.
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(costs, maximize)
