"""The bodies' collision geometry: their outlines as the features that can touch another body (6.2).

Every contact is between a probe and a face. A probe is a convex corner or a whole disc. A face is a straight side, a
disc's rim or the inside of a ring. Features are given in the body's own frame, and are grouped into pieces for the
broad phase.
"""

import math
from typing import NamedTuple

import numpy as np

from vividnet_ros.compiling import compiled, subroutine
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.physics.planar.array_table import RANGE, Row, row_type
from vividnet_ros.physics.planar.outlines import Outlines
from vividnet_ros.physics.planar.vectors import TINY, cross, dot, heading, norm
from vividnet_ros.physics.planar.world import PIECE_PAIR
from vividnet_ros.scene.planar.polygons import Array

# The limit on a scene's outline pieces. Any two pieces may form a pair, so time and memory grow with its square.
MAX_PIECES = 1500
# Larger pieces leave fewer pairs for the broad phase, but more probes and faces to test in each pair that is close.
MAX_SIDES_PER_PIECE = 8
# The angle, in radians, by which a corner may push beyond the normals of its two sides. Without it, a corner would lose
# contact once it had sunk in slightly. With much more, it would catch on faces that it only slides past.
_CONE_SLACK = 0.35

# A corner or a disc. A disc pushes in any direction. A corner, whose `radius` is 0, pushes only in directions whose
# angle to its outward `heading` has a cosine above `cone`. `depth` is as in `outlines.LOOP`.
PROBE = row_type(place=complex, radius=float, heading=complex, cone=float, depth=float)
# A side runs from `start` in the direction `along`, and its outward normal is -i × `along`. A round face has no
# `length`, but a `radius` about `start`. `sign` is -1 for the inside of a ring, and otherwise 1.
FACE = row_type(start=complex, along=complex, length=float, radius=float, sign=float, depth=float)
# A stretch of a body's outline. It lies within the radius `reach` of its centre. It also lies within a box along
# `axis`, enlarged all round by `disc`, the radius of a disc or ring. `half` is half the box's length, plus i times half
# its width. `orbit` is the distance between the body's centre and the piece's.
PIECE = row_type(
    body=int,
    centre=complex,
    reach=float,
    axis=complex,
    half=complex,
    disc=float,
    orbit=float,
    probes=RANGE,
    faces=RANGE,
)


class Hull(NamedTuple):
    """The collision geometry of one scene, with the pairs of pieces that may collide."""

    piece_pairs: Array
    pieces: Array
    probes: Array
    faces: Array


def hull_of(outlines: Outlines, owners: Array, offsets: Array, headings: Array, colliding: Array, fingers: int) -> Hull:
    """Builds a scene's hull.

    For each primitive, `owners` gives its body or -1, and `offsets` and `headings` its pose in that body. `colliding`
    is a (bodies, bodies) mask of the pairs that can collide. The last `fingers` bodies are points.
    """
    features = len(outlines.corners) + 2 * len(outlines.loops) + fingers
    pieces, probes, faces = (np.zeros(features, kind) for kind in (PIECE, PROBE, FACE))
    if (count := _cut(outlines, owners, offsets, headings, pieces, probes, faces)) > MAX_PIECES:
        raise VividNetError(
            f"the outlines have {count} stretches, over the limit of {MAX_PIECES} for a prediction", Status.OVER_LIMIT
        )
    pieces = pieces[: count + fingers]
    if fingers:
        # The last probe is unused so far, so it is a point at the origin.
        pieces["body"][count:] = range(len(colliding) - fingers, len(colliding))
        pieces["axis"][count:], pieces["probes"][count:] = 1, (features - 1, features)
    piece_pairs = np.empty(len(pieces) ** 2, PIECE_PAIR)
    return Hull(piece_pairs[: _pair_up(pieces, colliding, piece_pairs)], pieces, probes, faces)


@compiled
def _cut(
    outlines: Outlines, owners: Array, offsets: Array, headings: Array, pieces: Array, probes: Array, faces: Array
) -> int:
    """Fills in the pieces and their features, and returns the number of pieces."""
    count = probe = face = 0
    for loop in outlines.loops:
        if owners[loop.leaf] < 0:
            continue
        corners = outlines.corners[loop.corners[0] : loop.corners[1]]
        parts = max(-(-len(corners) // MAX_SIDES_PER_PIECE), 1)
        for part in range(parts):
            piece = pieces[count]
            piece.body = owners[loop.leaf]
            piece.probes[0] = piece.probes[1] = probe
            piece.faces[0] = piece.faces[1] = face
            if len(corners):
                for side in range(part * len(corners) // parts, (part + 1) * len(corners) // parts):
                    _add_side(piece, probes, faces, corners, side, offsets[loop.leaf], headings[loop.leaf], loop.depth)
                _bound(piece, faces[piece.faces[0] : piece.faces[1]])
            else:
                _add_disc(piece, probes, faces, loop, offsets[loop.leaf])
            piece.orbit = norm(piece.centre)
            count, probe, face = count + 1, piece.probes[1], piece.faces[1]
    return count


@subroutine
def _add_disc(piece: Row, probes: Array, faces: Array, loop: Row, centre: complex) -> None:
    """Makes the piece a disc or a ring: one probe, the outer face and, for a ring, the inner face."""
    piece.centre, piece.reach, piece.axis, piece.disc = centre, loop.radius, 1, loop.radius
    probe = probes[piece.probes[1]]
    probe.place, probe.radius, probe.depth = centre, loop.radius, loop.depth
    piece.probes[1] += 1
    for inner in range(1 + (loop.stroke > 0)):
        face = faces[piece.faces[1]]
        face.start, face.along, face.depth = centre, 1, loop.depth
        face.radius, face.sign = loop.radius - inner * loop.stroke, 1 - 2 * inner
        piece.faces[1] += 1


@subroutine
def _add_side(
    piece: Row, probes: Array, faces: Array, corners: Array, index: int, offset: complex, turn: complex, depth: float
) -> None:
    """Adds the side that starts at this corner to the piece, and the corner too if it is convex."""
    before = (corners[index] - corners[index - 1]) * turn
    side = (corners[(index + 1) % len(corners)] - corners[index]) * turn
    face = faces[piece.faces[1]]
    face.start, face.length, face.sign, face.depth = offset + corners[index] * turn, norm(side) + TINY, 1, depth
    face.along = side * (1 / face.length) if side else 1
    piece.faces[1] += 1
    bend = math.atan2(cross(before, side), dot(before, side))
    if bend > 0:
        probe = probes[piece.probes[1]]
        probe.place, probe.depth = face.start, depth
        probe.heading, probe.cone = -1j * face.along * heading(-bend / 2), math.cos(bend / 2 + _CONE_SLACK)
        piece.probes[1] += 1


@subroutine
def _bound(piece: Row, faces: Array) -> None:
    """Sets the piece's bounding circle, and its bounding box along its longest side."""
    longest = 0.0
    for face in faces:
        if face.length > longest:
            longest, piece.axis = face.length, face.along
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    for face in faces:
        for end in range(2):
            point = (face.start + face.along * (end * face.length)) * piece.axis.conjugate()
            left, right = min(left, point.real), max(right, point.real)
            top, bottom = min(top, point.imag), max(bottom, point.imag)
    piece.centre = complex(left + right, top + bottom) * 0.5 * piece.axis
    piece.half = complex(right - left, bottom - top) * 0.5
    for face in faces:
        for end in range(2):
            piece.reach = max(piece.reach, norm(face.start + face.along * (end * face.length) - piece.centre))


@compiled
def _pair_up(pieces: Array, colliding: Array, piece_pairs: Array) -> int:
    """Fills in the pairs of pieces that collision detection must check, and returns their number."""
    count = 0
    for a in range(len(pieces)):
        for b in range(len(pieces)):
            faced, probing = pieces[a], pieces[b]
            faces = faced.faces[1] - faced.faces[0]
            needed = faces > 0 and probing.probes[1] > probing.probes[0] and colliding[faced.body, probing.body]
            # A disc is a probe against every face. So a disc's own faces need testing only against smaller discs, a
            # finger and, if it is a ring, against corners.
            if faced.disc > 0 and probing.disc > 0:
                needed &= faced.disc > probing.disc or (faced.disc == probing.disc and a > b)
            elif faced.disc > 0 and probing.reach > 0:
                needed &= faces > 1
            if needed:
                pair = piece_pairs[count]
                pair.sender, pair.receiver, pair.face_piece, pair.probe_piece = faced.body, probing.body, a, b
                count += 1
    return count
