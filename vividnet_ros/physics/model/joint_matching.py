"""Finds the joints of one scene: those that the model has learnt, and those that are stated."""

import cmath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.physics.model.kind_matching import alignments
from vividnet_ros.physics.model.physics_model import GROUND, Joint, JointType, PhysicsModel
from vividnet_ros.physics.model.statements import StatedProperties
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.properties import LIMB

# A body is at a joint if it is within this share of its size from the anchor. The share must cover the noise in a
# measured pose, but a larger one would attach loose bodies that merely lie nearby.
JOINT_TOLERANCE = 0.12
# The `holder` of a joint to the ground, which has no index among the primitives.
GROUND_INDEX = -1


@dataclass(frozen=True)
class SceneJoint:
    """A joint in one scene, by which the primitive `holder`, or the ground, holds the primitives `held`.

    Primitives are indices into the scene's leaves. `place` is the joint's position and `axis` a slider's direction,
    both in the scene's frame.
    """

    hold: JointType
    held: tuple[int, ...]
    holder: int
    place: complex
    axis: complex = 0j


def scene_joints(
    model: PhysicsModel, scene: Observation, kind_ids: Sequence[int], stated: Sequence[StatedProperties], gaps: Array
) -> list[SceneJoint]:
    """Returns the scene's joints: the learnt ones that match it, overruled and extended by the stated ones.

    `kind_ids` gives the kind of each of the scene's primitives, and `gaps` the (leaves, leaves) distances between them.
    """
    leaves = scene.leaves()
    found = list(_learnt_joints(model, scene, leaves, np.array(kind_ids), gaps))
    index = {id(leaf): number for number, leaf in enumerate(leaves)}
    for item in {id(statement.item): statement.item for statement in stated}.values():
        item_statements = [statement for statement in stated if statement.item is item]
        values = {name: value for statement in item_statements for name, value in statement.values.items()}
        held = tuple(index[id(leaf)] for leaf in item.leaves())
        # The primitives of one limb are held together, by the nearest primitive of a limb with a lower number.
        limb = values.get(LIMB, 0)
        root_leaves = _root_of(scene, item).leaves() if limb else []
        held += tuple(
            index[id(leaf)] for leaf in root_leaves if leaf.attributes.get(LIMB) == limb and index[id(leaf)] not in held
        )
        carriers = [leaf for leaf in root_leaves if leaf.attributes.get(LIMB, 0) < limb]
        for statement in item_statements:
            for joint_type in sorted(JointType, key=lambda joint_type: statement.values.get(joint_type.value, 0)):
                if joint_type.value not in statement.values:
                    continue
                wanted = statement.values[joint_type.value] >= 0.5
                found = [joint for joint in found if not _overruled(joint, held, joint_type, wanted)]
                if wanted:
                    arm = complex(values.get("pivot_x", 0), values.get("pivot_y", 0))
                    place = item.centre + cmath.rect(1, item.angle) * arm
                    axis = cmath.rect(
                        joint_type is JointType.SLIDING, values.get("slide_angle", item.angle + cmath.phase(arm))
                    )
                    if limb and "holder" not in values and joint_type is not JointType.STATIC:
                        if carriers:
                            carrier = min(
                                carriers, key=lambda leaf: geometry.outer_distance(leaf, np.array([place]))[0]
                            )
                            found.append(SceneJoint(joint_type, held, index[id(carrier)], place, axis))
                        continue
                    by_kind = next(
                        (statement.by_kind for statement in reversed(item_statements) if "holder" in statement.values),
                        False,
                    )
                    holder = _holder(
                        scene, item, held, values.get("holder"), kind_ids if by_kind else None, gaps, joint_type
                    )
                    found.append(SceneJoint(joint_type, held, holder, place, axis))
    return found


def _root_of(scene: Observation, item: Instance) -> Instance:
    return next(root for root in scene.objects if any(inner is item for inner in root.walk()))


def _overruled(joint: SceneJoint, held: Sequence[int], joint_type: JointType, wanted: bool) -> bool:
    """Returns whether a statement about the `held` primitives cancels an existing joint.

    Stating a joint (`wanted`) replaces whatever else held them from outside. Denying one removes every joint of that
    type between them and anything else.
    """
    inside, holds = set(joint.held) <= set(held), joint.holder in held
    return (inside and not holds) if wanted else (joint.hold is joint_type and inside != holds)


def _holder(
    scene: Observation,
    item: Instance,
    held: Sequence[int],
    named: float | None,
    kind_ids: Sequence[int] | None,
    gaps: Array,
    joint_type: JointType,
) -> int:
    """Returns the index of the primitive that holds `item`, or `GROUND_INDEX` for the ground.

    It is the nearest primitive of the `named` holder, which is a kind if `kind_ids` is given and otherwise a track. If
    no holder is named, a pinned or sliding part is held by the rest of its composite.
    """
    leaves = scene.leaves()
    if named and kind_ids is not None:
        choices = [leaf for leaf, kind in zip(leaves, kind_ids, strict=True) if kind == named]
    elif named:
        choices = names.require(scene, round(named)).leaves()
        if all(any(leaf is part for part in item.leaves()) for leaf in choices):
            raise VividNetError(f"{item.symbol} {item.handle} cannot be its own holder")
    elif named is None and joint_type is not JointType.STATIC:
        choices = _root_of(scene, item).leaves()
    else:
        choices = []
    others = [i for i, leaf in enumerate(leaves) if i not in held and any(leaf is choice for choice in choices)]
    return min(
        others, key=lambda i: (gaps[list(held), i].min(), abs(leaves[i].centre - item.centre)), default=GROUND_INDEX
    )


def _learnt_joints(
    model: PhysicsModel, scene: Observation, leaves: Sequence[Instance], kind_ids: Array, gaps: Array
) -> Iterator[SceneJoint]:
    """Yields the model's learnt joints that apply in this scene: the best match for each primitive and holder."""
    looks, camera = {kind.id: kind.look for kind in model.kinds}, scene.axes
    for index in np.flatnonzero(np.isin(kind_ids, [joint.kind for joint in model.joints])).tolist():
        leaf, best = leaves[index], dict[int, tuple[float, SceneJoint]]()
        for joint in (joint for joint in model.joints if joint.kind == kind_ids[index]):
            if joint.holder == GROUND:
                sites = [(GROUND_INDEX, (joint.anchor - camera.origin) / camera.heading, joint.axis / camera.heading)]
            else:
                holders = np.flatnonzero((kind_ids == joint.holder) & np.isfinite(gaps[index])).tolist()
                sites = [site for i in holders for site in _sites(joint, i, leaves[i], looks[joint.holder], leaf)]
            for holder, anchor, axis in sites:
                place = _place_on_body(joint, leaf, looks[joint.kind], anchor)
                distance = _anchor_distance(place, anchor, axis)
                fits = distance < JOINT_TOLERANCE * leaf.size
                if (fits or joint.everywhere) and distance < best.get(holder, (np.inf,))[0]:
                    # Prefer the anchor, which was averaged over many frames, to a place found from one frame's heading.
                    pivot = anchor if fits and joint.arm and holder == GROUND_INDEX and not axis else place
                    best[holder] = distance, SceneJoint(joint.hold, (index,), holder, pivot, axis)
        yield from (scene_joint for _, scene_joint in best.values())


def _anchor_distance(place: complex, anchor: complex, axis: complex) -> float:
    """Returns the distance from `place` to the anchor or, for a slider, to the line through the anchor."""
    return abs(((place - anchor) / axis).imag if axis else place - anchor)


def _sites(
    joint: Joint, index: int, holder: Instance, look: Instance, leaf: Instance
) -> Iterator[tuple[int, complex, complex]]:
    """Yields the holder's index, the anchor and the axis for each way in which the joint could lie on the holder."""
    factors = alignments(look, holder)
    if look.symmetry == 0 and joint.anchor:
        factors = factors * polygons.unit(np.array((leaf.centre - holder.centre) / joint.anchor))
    for factor in factors.tolist():
        yield index, holder.centre + factor * joint.anchor, joint.axis * factor / (abs(factor) or 1)


def _place_on_body(joint: Joint, leaf: Instance, look: Instance, anchor: complex) -> complex:
    """Returns the joint's position on the held primitive. If symmetry allows several, it is the nearest to `anchor`."""
    if not joint.arm:
        return leaf.centre
    if look.symmetry == 0:
        return leaf.centre + cmath.rect(abs(joint.arm), cmath.phase(anchor - leaf.centre))
    places = leaf.centre + alignments(look, leaf) * joint.arm
    return complex(places[np.abs(places - anchor).argmin()])
