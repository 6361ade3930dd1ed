"""One camera's frames as tracked observations."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from vividnet_ros.capsules.encoder import Encoder
from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.capsules.primitives import PrimitiveCapsules
from vividnet_ros.perception.camera_motion import CameraMotion
from vividnet_ros.perception.images import check_picture
from vividnet_ros.perception.tracker import Tracker
from vividnet_ros.perception.wholes import WholeTracker
from vividnet_ros.scene.model import NANOSECONDS, Instance, Observation, frame_view, new_number
from vividnet_ros.scene.polygons import Array
from vividnet_ros.scene.trajectory import Foresight


class _Episode:
    """All that is carried from one frame to the next."""

    def __init__(self, source: str, view: tuple[complex, ...], numbers: Callable[[], int]) -> None:
        self.source, self.view = source, view
        self.last = Observation()
        self.sequence = count()
        self.camera = CameraMotion()
        self.primitives = Tracker(numbers, view[2])
        self.wholes = WholeTracker(numbers)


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
        self._episode: _Episode | None = None

    def see(self, picture: Array) -> Observation:
        """Parses a still on its own. Its instances are numbered from 1."""
        check_picture(picture)
        parse, view = self._capsules.parse(picture), frame_view(picture.shape[1], picture.shape[0])
        numbers = count(1)

        def numbered(item: Instance) -> Instance:
            return replace(item, track=next(numbers), parts=tuple(map(numbered, item.parts)))

        roots = self.network.parse([detection.instance for detection in parse.detections], view)
        revision = self.network.knowledge.revision
        return Observation(
            tuple(map(numbered, roots)), view=view, knowledge_revision=revision, truncated=parse.regions.truncated
        )

    def follow(self, picture: Array, stamp_ns: int, source: str, frame_id: str = "") -> Observation:
        """Parses the next frame. A new source or size, or a stamp that does not advance, starts a new episode."""
        check_picture(picture)
        parse, view = self._capsules.parse(picture), frame_view(picture.shape[1], picture.shape[0])
        episode = self._episode
        if episode is None or (episode.source, episode.view) != (source, view) or stamp_ns <= episode.last.stamp_ns:
            episode = self._episode = _Episode(source, view, self._numbers)
        if hidden := episode.primitives.hidden():
            elapsed = (stamp_ns - episode.last.stamp_ns) / NANOSECONDS
            episode.primitives.expect(self._foresight(episode.last, elapsed, hidden), episode.last.camera, elapsed)
        camera = episode.camera.update(parse.regions)
        leaves, ended = episode.primitives.update(parse.detections, stamp_ns, camera)
        network = self.network
        roots, ended_wholes = episode.wholes.update(network.parse(leaves, view), stamp_ns, ended)
        carried_on = {item.track for root in roots for item in root.walk()}
        episode.last = Observation(
            objects=roots,
            stamp_ns=stamp_ns,
            source=source,
            sequence=next(episode.sequence),
            frame_id=frame_id,
            camera=camera,
            view=view,
            knowledge_revision=network.knowledge.revision,
            truncated=parse.regions.truncated,
            ended=tuple(end for end in ended + ended_wholes if end[0] not in carried_on),
        )
        return episode.last
