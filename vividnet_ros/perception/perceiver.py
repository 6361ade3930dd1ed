"""Cameras' frames as tracked observations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import cv2

from vividnet_ros.capsules.added import is_legible, marks_on, reshaped
from vividnet_ros.capsules.encoder import Encoder
from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.capsules.parsing import Expected, Parse, PrimitiveCapsules
from vividnet_ros.perception.balls import as_ball
from vividnet_ros.perception.episode import Episode, observed
from vividnet_ros.perception.images import check_picture
from vividnet_ros.perception.known_parts import with_parts_joined
from vividnet_ros.perception.plan import Crop, Plan, box_in
from vividnet_ros.perception.prisms import lowered, with_tops
from vividnet_ros.perception.rig import Rig, cushions_of
from vividnet_ros.scene import geometry
from vividnet_ros.scene.model import Instance, Observation, new_number
from vividnet_ros.scene.polygons import Array
from vividnet_ros.scene.sight import Sight
from vividnet_ros.scene.trajectory import Foresight

# The sources whose tracks are kept. The one that has been silent for longest makes room.
_MOST_SOURCES = 8
_PLAIN = Rig()


class Perceiver:
    """`network` may be replaced at any time. `numbers` gives each new track its number.

    `foresight` moves what is hidden. Where it says nothing, that goes straight on.
    """

    def __init__(
        self,
        network: CapsuleNetwork,
        device: str = "cpu",
        numbers: Callable[[], int] = new_number,
        foresight: Foresight = lambda scene, seconds, tracks: {},
    ) -> None:
        self.network, self._foresight = network, foresight
        self._capsules = PrimitiveCapsules(Encoder(device))
        self._numbers = numbers
        self._episodes: dict[str, tuple[object, Episode]] = {}

    def see(self, picture: Array, rig: Rig = _PLAIN) -> Observation:
        """Parses a still on its own. Its instances are numbered from 1."""
        check_picture(picture)
        sheet, numbers = _sheet(picture, rig, rig.resolution), count(1)
        parse, sight = self._parse(sheet, rig)

        def numbered(item: Instance) -> Instance:
            return replace(item, track=next(numbers), parts=tuple(map(numbered, item.parts)))

        leaves = [detection.instance for detection in parse.detections]
        legible = [leaf for leaf in leaves if self.network.reads_marks and is_legible(leaf, sight)]
        roots = self.network.parse([*leaves, *filter(None, marks_on(self.network, sheet, legible))], sight.outline())
        if isinstance(sheet, Plan):
            roots = lowered(roots, rig.heights, sheet)
        seen = observed(tuple(map(numbered, roots)), sheet, sight, parse, self.network)
        return replace(seen, objects=(*seen.objects, *map(numbered, cushions_of(rig.placement))))

    def follow(self, picture: Array, stamp_ns: int, source: str, frame_id: str = "", rig: Rig = _PLAIN) -> Observation:
        """Parses a source's next frame.

        Another size, region, mounting or frame of reference, or a stamp that does not advance, starts a new episode.
        """
        check_picture(picture)
        kind = picture.shape, rig.roi, rig.mounting, rig.placement and (rig.placement.frame_id, rig.resolution)
        was, episode = self._episodes.get(source, (None, None))
        if was != kind or episode is None or stamp_ns <= episode.last.stamp_ns:
            episode = Episode(self._numbers, self._foresight)
        sheet = _sheet(picture, rig, rig.resolution or episode.last.resolution)
        parse, sight = self._parse(sheet, rig, episode.parse, episode.expected(stamp_ns))
        seen = episode.follow(sheet, parse, sight, self.network, rig, stamp_ns)
        self._episodes.pop(source, None)
        self._episodes = dict([*self._episodes.items(), (source, (kind, episode))][-_MOST_SOURCES:])
        return replace(seen, source=source, frame_id=seen.frame_id or frame_id)

    def _parse(
        self, sheet: Crop | Plan, rig: Rig, earlier: Parse | None = None, expected: Sequence[Expected] = ()
    ) -> tuple[Parse, Sight]:
        parse = self._capsules.parse(sheet, earlier, expected)
        if isinstance(sheet, Plan):
            parse = with_tops(parse, sheet, set(rig.heights.values()))
            # Stated heights place things by their tops, and would move a ball a second time.
            if not rig.heights:
                parse = replace(parse, detections=[as_ball(found, sheet) for found in parse.detections])
        parse = replace(
            parse, detections=with_parts_joined(self.network, reshaped(self.network, sheet, parse.detections))
        )
        return parse, Sight(sheet.view, [*sheet.masked(parse.regions), *parse.arms])


def _sheet(picture: Array, rig: Rig, resolution: float) -> Crop | Plan:
    box, size, mask = box_in(picture, rig.roi), picture.shape[1::-1], rig.mask
    if mask is not None and mask.shape[::-1] != size:
        mask = cv2.resize(mask, size, interpolation=cv2.INTER_LINEAR)
    sheet: Crop | Plan
    if placement := rig.placement:
        placement = placement.for_picture(picture)
        sheet = Plan(picture, mask, box, placement, resolution or placement.resolution)
    else:
        sheet = Crop(picture, mask, box)
    if rig.belt:
        sheet.belt = geometry.outline(sheet.outwards.inverse.instance(rig.belt)).tolist()
    return sheet
