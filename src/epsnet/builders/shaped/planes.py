"""A convex formula of several variables as the greatest of some planes."""

from __future__ import annotations

import numpy as np

from epsnet.builders.shaped.tube import Tube, heights, lift
from epsnet.enclose.interval import Floats
from epsnet.errors import OutOfReachError
from epsnet.network.layer import Layer
from epsnet.network.network import Network

#: By the number of variables, since the proof cuts the box until it has seen every face.
_MOST_PLANES = (1, 1000, 600, 250, 120, 60, 40)
_POINTS, _CANDIDATES, _RIVALS, _ROUNDS, _STEP = 6000, 160, 24, 40, 1e-7


def _tangents(tube: Tube, points: Floats) -> Floats:
    """Return the upper wall's tangents: a row of slopes for each, and then its offset."""
    points = points.clip(_STEP, 1 - _STEP)
    moves = _STEP * np.eye(points.shape[1])
    rises = [tube.walls(points + move)[1] - tube.walls(points - move)[1] for move in moves]
    slopes = np.transpose(rises) / (2 * _STEP)
    slopes[slopes * tube.signs < 0] = 0
    return np.column_stack([slopes, tube.walls(points)[1] - (slopes * points).sum(axis=1)])


def _corners(planes: Floats) -> Floats:
    """Find where the faces meet, since a convex formula is furthest above them there."""
    from scipy.spatial import HalfspaceIntersection, QhullError

    count = planes.shape[1] - 1
    centre = np.full((1, count), 0.5)
    level, size = heights(planes, centre).max(), np.abs(planes[:, :-1]).sum(axis=1).max() or 1.0
    moved = np.append(planes[:, :-1], planes[:, -1:] - level, axis=1) / size
    eye = np.eye(count + 1)
    halves = [
        np.insert(moved, count, -1, axis=1),
        np.column_stack([eye, -np.ones(count + 1)]),
        np.column_stack([-eye[:count], np.zeros(count)]),
    ]
    try:
        found = HalfspaceIntersection(np.vstack(halves), np.append(centre, 0.5), False, "QJ")
    except QhullError:
        return centre
    corners: Floats = np.nan_to_num(found.intersections[:, :count]).clip(0, 1)
    return corners


def _cover(tube: Tube, most: int) -> Floats:
    """Add the plane that lifts the most points into the tube, of those that lift the worst."""
    count, random = len(tube.moving), np.random.default_rng(tube.request.seed)
    points = tube.points(random, _POINTS)
    upper = tube.walls(points)[1]
    planes, fresh, aim = np.zeros((0, count + 1)), points, 0.1
    for _ in range(_ROUNDS):
        floor, ceiling = tube.walls(fresh)
        # Samples are lifted further than they need be, so that few holes are left between them.
        floor, room = floor + aim * (ceiling - floor), ceiling - floor
        lacks = floor - heights(planes, fresh).max(axis=0, initial=-1e300)
        if len(planes) and (lacks <= aim * room).all():
            return planes
        while (is_low := lacks > (aim * room if fresh is not points else 0)).any():
            if len(planes) >= most:
                raise OutOfReachError(
                    f"It would take more than {most:,} planes, which is the most that max_units "
                    f"and a proof in {count} variables allow. Raise tol, or narrow the box."
                )
            fresh_low, floor_low = fresh[is_low], floor[is_low]
            worst = int(lacks[is_low].argmax())
            toward = points[random.integers(len(points), size=_CANDIDATES)] - fresh_low[worst]
            rivals = _tangents(
                tube, fresh_low[worst] + np.geomspace(1, 1e-4, _CANDIDATES)[:, None] * toward
            )
            lifts = heights(rivals, fresh_low[[worst]])[:, 0] >= floor_low[worst]
            rivals = rivals[lifts][:_RIVALS]
            # A formula that is only nearly convex has tangents that pass its upper wall.
            rivals[:, -1] -= (heights(rivals, points) - upper).max(axis=1, initial=0)
            lifted = heights(rivals, fresh_low) >= floor_low
            if not lifted[:, worst].any():
                raise OutOfReachError(
                    "The formula is too far from that shape, or too steep, for planes to follow "
                    "it. Raise tol, or narrow the box."
                )
            planes = np.vstack([planes, rivals[(lifted.sum(axis=1) * lifted[:, worst]).argmax()]])
            lacks = np.minimum(lacks, floor - heights(planes[-1:], fresh)[0])
        fresh = _corners(planes)
    return planes


def _in_order(planes: Floats) -> Floats:
    """Put planes that are alike side by side, where the tree of maxima compares them first."""
    if len(planes) < 3:
        return planes
    planes = planes[np.argsort(planes[:, np.ptp(planes[:, :-1], axis=0).argmax()], kind="stable")]
    half = 1 << ((len(planes) - 1).bit_length() - 1)
    return np.vstack([_in_order(planes[:half]), _in_order(planes[half:])])


def fit_planes(tube: Tube) -> Network:
    """Use max(a, b) = relu(a) + relu(b - a), with all planes lifted above 0."""
    request, layers = tube.request, []
    most = min(_MOST_PLANES[len(tube.moving)], request.max_units // 2 + 1)
    planes = _in_order(_cover(tube, most))
    planes[:, -1] += (raised := lift(planes) * (len(planes) > 1))
    weights, biases = tube.in_inputs(planes)
    while len(weights) > 1:
        weights[1::2] -= weights[:-1:2]
        biases[1::2] -= biases[:-1:2]
        layers.append(Layer(weights, biases, "relu"))
        pairs = np.arange(len(weights)) // 2
        weights, biases = 1.0 * (pairs == np.unique(pairs)[:, None]), np.zeros(pairs[-1] + 1)
    network = Network([*layers, Layer(tube.bend * weights, tube.bend * (biases - raised))])
    deepest = np.inf if request.max_depth is None else request.max_depth
    if network.units > request.max_units or network.depth > deepest:
        raise OutOfReachError(
            f"As the greatest of planes it takes {network.units:,} units in {network.depth} "
            "layers. Raise max_units, max_depth or tol."
        )
    return network.astype(request.dtype)
