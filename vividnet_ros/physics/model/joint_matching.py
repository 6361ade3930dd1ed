"""Finds the joints of one scene: those that the model has learnt, and those that are stated."""

import cmath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.physics.model.kind_matching import placings
from vividnet_ros.physics.model.physics_model import GROUND, Joint, JointType, PhysicsModel
from vividnet_ros.physics.model.statements import StatedProperties
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.properties import LIMB

# A body is at a joint's place if it is within this share of its own size.
IN_PLACE = 0.12
NOBODY = -1


@dataclass(frozen=True)
class SceneJoint:
    """Some of a scene's primitives, by index, are held by another, or by `NOBODY` but the ground."""

    hold: JointType
    held: tuple[int, ...]
    holder: int
    place: complex
    axis: complex = 0j


def mounts(
    model: PhysicsModel, scene: Observation, kind_ids: Sequence[int], said: Sequence[StatedProperties], gaps: Array
) -> list[SceneJoint]:
    """`kind_ids` and `gaps` are those of the scene's primitives."""
    leaves = scene.leaves()
    found = list(_learnt(model, scene, leaves, np.array(kind_ids), gaps))
    index = {id(leaf): number for number, leaf in enumerate(leaves)}
    for item in {id(word.item): word.item for word in said}.values():
        words = [word for word in said if word.item is item]
        values = {name: value for word in words for name, value in word.values.items()}
        held = tuple(index[id(leaf)] for leaf in item.leaves())
        limb = values.get(LIMB, 0)
        kin = _root_of(scene, item).leaves() if limb else []
        held += tuple(
            index[id(leaf)] for leaf in kin if leaf.attributes.get(LIMB) == limb and index[id(leaf)] not in held
        )
        carriers = [leaf for leaf in kin if leaf.attributes.get(LIMB, 0) < limb]
        for word in words:
            for hold in sorted(JointType, key=lambda hold: word.values.get(hold.value, 0)):
                if hold.value not in word.values:
                    continue
                wanted = word.values[hold.value] >= 0.5
                found = [mount for mount in found if not _overruled(mount, held, hold, wanted)]
                if wanted:
                    arm = complex(values.get("pivot_x", 0), values.get("pivot_y", 0))
                    place = item.centre + cmath.rect(1, item.angle) * arm
                    axis = cmath.rect(
                        hold is JointType.SLIDING, values.get("slide_angle", item.angle + cmath.phase(arm))
                    )
                    if limb and "holder" not in values and hold is not JointType.STATIC:
                        if carriers:
                            carrier = min(
                                carriers, key=lambda leaf: geometry.outer_distance(leaf, np.array([place]))[0]
                            )
                            found.append(SceneJoint(hold, held, index[id(carrier)], place, axis))
                        continue
                    by_kind = next((word.by_kind for word in reversed(words) if "holder" in word.values), False)
                    holder = _holder(scene, item, held, values.get("holder"), kind_ids if by_kind else None, gaps, hold)
                    found.append(SceneJoint(hold, held, holder, place, axis))
    return found


def _root_of(scene: Observation, item: Instance) -> Instance:
    return next(root for root in scene.objects if any(inner is item for inner in root.walk()))


def _overruled(mount: SceneJoint, held: Sequence[int], hold: JointType, wanted: bool) -> bool:
    """Stating a hold replaces whatever else held the body. Denying one ends all of that sort that it has a part in."""
    inside, holds = set(mount.held) <= set(held), mount.holder in held
    return (inside and not holds) if wanted else (mount.hold is hold and inside != holds)


def _holder(
    scene: Observation,
    item: Instance,
    held: Sequence[int],
    named: float | None,
    kind_ids: Sequence[int] | None,
    gaps: Array,
    hold: JointType,
) -> int:
    """The nearest primitive of the holder that is named. A part that swings or slides is else held by its whole."""
    leaves = scene.leaves()
    if named and kind_ids is not None:
        choices = [leaf for leaf, kind in zip(leaves, kind_ids, strict=True) if kind == named]
    elif named:
        choices = names.require(scene, round(named)).leaves()
        if all(any(leaf is own for own in item.leaves()) for leaf in choices):
            raise VividNetError(f"{item.symbol} #{item.track} cannot be its own holder")
    elif named is None and hold is not JointType.STATIC:
        choices = _root_of(scene, item).leaves()
    else:
        choices = []
    others = [i for i, leaf in enumerate(leaves) if i not in held and any(leaf is choice for choice in choices)]
    return min(others, key=lambda i: (gaps[list(held), i].min(), abs(leaves[i].centre - item.centre)), default=NOBODY)


def _learnt(
    model: PhysicsModel, scene: Observation, leaves: Sequence[Instance], kind_ids: Array, gaps: Array
) -> Iterator[SceneJoint]:
    looks, camera = {kind.id: kind.look for kind in model.kinds}, scene.axes
    for index in np.flatnonzero(np.isin(kind_ids, [joint.kind for joint in model.joints])).tolist():
        leaf, best = leaves[index], dict[int, tuple[float, SceneJoint]]()
        for joint in (joint for joint in model.joints if joint.kind == kind_ids[index]):
            if joint.holder == GROUND:
                sites = [(NOBODY, (joint.anchor - camera.origin) / camera.heading, joint.axis / camera.heading)]
            else:
                holders = np.flatnonzero((kind_ids == joint.holder) & np.isfinite(gaps[index])).tolist()
                sites = [site for i in holders for site in _sites(joint, i, leaves[i], looks[joint.holder], leaf)]
            for holder, anchor, axis in sites:
                place = _own_place(joint, leaf, looks[joint.kind], anchor)
                miss = _miss(place, anchor, axis)
                fits = miss < IN_PLACE * leaf.size
                if (fits or joint.everywhere) and miss < best.get(holder, (np.inf,))[0]:
                    # The anchor was averaged over many frames, and one frame's heading is less sure.
                    pivot = anchor if fits and joint.arm and holder == NOBODY and not axis else place
                    best[holder] = miss, SceneJoint(joint.hold, (index,), holder, pivot, axis)
        yield from (mount for _, mount in best.values())


def _miss(place: complex, anchor: complex, axis: complex) -> float:
    return abs(((place - anchor) / axis).imag if axis else place - anchor)


def _sites(
    joint: Joint, index: int, holder: Instance, look: Instance, leaf: Instance
) -> Iterator[tuple[int, complex, complex]]:
    """Where the joint could lie on this holder: its index, the anchor and the axis."""
    factors = placings(look, holder)
    if look.symmetry == 0 and joint.anchor:
        factors = factors * polygons.unit(np.array((leaf.centre - holder.centre) / joint.anchor))
    for factor in factors.tolist():
        yield index, holder.centre + factor * joint.anchor, joint.axis * factor / (abs(factor) or 1)


def _own_place(joint: Joint, leaf: Instance, look: Instance, anchor: complex) -> complex:
    """Of the places at which the joint could lie on this body, the one nearest the anchor."""
    if not joint.arm:
        return leaf.centre
    if look.symmetry == 0:
        return leaf.centre + cmath.rect(abs(joint.arm), cmath.phase(anchor - leaf.centre))
    places = leaf.centre + placings(look, leaf) * joint.arm
    return complex(places[np.abs(places - anchor).argmin()])
