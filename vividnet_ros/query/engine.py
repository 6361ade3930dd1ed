"""Runs queries over a memory and a predictor, wherever those are."""

from collections.abc import Callable
from dataclasses import replace

from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.evaluate import Scope
from vividnet_ros.memory.origin import From, Origin
from vividnet_ros.memory.replay import Replay
from vividnet_ros.memory.result import Result
from vividnet_ros.query.changes import Editor, number
from vividnet_ros.query.frames import rendered
from vividnet_ros.query.memories import Memory
from vividnet_ros.query.parser import parse_query
from vividnet_ros.query.requests import Fabricate, Predict, Push, Query
from vividnet_ros.scene.actions import Force
from vividnet_ros.scene.model import Kind, Observation, new_number
from vividnet_ros.scene.shapes import SHAPES
from vividnet_ros.scene.trajectory import Trajectory, imagined


class QueryEngine:
    """`network` gives the capsules as they are now, and `numbers` the tracks of what is fabricated."""

    def __init__(
        self,
        memory: Memory,
        predict: Callable[[Predict], Trajectory],
        network: Callable[[], CapsuleNetwork],
        numbers: Callable[[], int] = new_number,
    ) -> None:
        self._memory, self._predict, self._network, self._numbers = memory, predict, network, numbers

    def query(self, text: str, source: str = "", max_age_ns: int = 0) -> Result:
        """Runs query text. `source` and `max_age_ns` narrow whichever origin it names."""
        return self._run(parse_query(text), source, max_age_ns)

    def replay(self, request: Replay) -> Result:
        known = (*SHAPES, *self._network().knowledge.glossary.symbols)
        for symbol in request.symbols:
            if symbol not in known:
                raise names.unknown("symbol", symbol, known, Status.UNKNOWN_OBJECT)
        result = self._memory.replay(request)
        return replace(result, frames=rendered(result.observations)) if request.render else result

    def fabricate(self, request: Fabricate) -> Result:
        start = self._memory.last(request.origin) if request.origin else Observation()
        scene = replace(start, kind=Kind.FABRICATED, objects=tuple(map(imagined, start.objects)), ended=(), sequence=0)
        network = self._network()
        editor, scene = Editor(network, self._numbers), replace(scene, knowledge_revision=network.knowledge.revision)
        for change in request.changes:
            scene = editor.apply(scene, change)
        return _imagined([self._memory.keep_fabrication(scene, start.id)], start, request.render)

    def _run(self, query: Query, source: str, max_age_ns: int) -> Result:
        request, origin = query.request, query.request.origin
        if query.inner:
            origin = self._outcome(query.inner, source, max_age_ns)
        elif origin:
            origin = replace(origin, source=source, max_age_ns=max_age_ns)
        if isinstance(request, Fabricate):
            return self.fabricate(replace(request, origin=origin))
        assert origin is not None
        if isinstance(request, Replay):
            return self.replay(replace(request, origin=origin))
        start = self._memory.last(origin) if query.pushes else None
        forces = tuple(_force(push, start, self._network()) for push in query.pushes) if start else ()
        trajectory = self._predict(replace(request, origin=origin, start=start, forces=forces, render=False))
        result = _imagined(trajectory.observations(), trajectory.start, request.render)
        return replace(result, contacts=trajectory.contacts.of(0))

    def _outcome(self, inner: Query, source: str, max_age_ns: int) -> Origin:
        """A query as an origin stands for its last observation."""
        result = self._run(inner, source, max_age_ns)
        if result.truncated:
            raise VividNetError(
                "the query in FROM ( ) has more rows than the limit. Give it ORDER BY and LIMIT", Status.OVER_LIMIT
            )
        last = result.origin_id if isinstance(inner.request, Replay) else result.observations[-1].id
        if last is None:
            raise VividNetError("the query in FROM ( ) matched no observation", Status.UNKNOWN_OBJECT)
        return Origin(From.OBSERVATION, last)


def _force(push: Push, start: Observation, network: CapsuleNetwork) -> Force:
    target = names.require(start, push.target)
    scope, parts = Scope(start, target), (push.fx, push.fy, push.torque)
    return Force(target.track, *(number(part, scope, network) if part else 0.0 for part in parts))


def _imagined(observations: list[Observation], start: Observation, render: bool) -> Result:
    frames = rendered(observations) if render else []
    return Result(observations, frames=frames, origin_id=start.id, origin_stamp_ns=start.stamp_ns)
