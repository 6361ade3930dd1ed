"""The calls that the web page can make to the server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import lru_cache, partial
from typing import Any

from vividnet_ros.capsules.knowledge.lessons import EditAction
from vividnet_ros.console.web import page_data
from vividnet_ros.console.web.frame_feed import FrameFeed
from vividnet_ros.console.web.history import History
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions.tree import Value
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.editing import capsule_graph, catalogue
from vividnet_ros.query.language.requests import Set
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.parameters import MAX_CAMERAS
from vividnet_ros.scene.checks import check_instance
from vividnet_ros.scene.codec import instance_from_json, observation_from_json
from vividnet_ros.scene.model import Observation

# The seconds of predicted path in the live view, whose legend states this number. Longer paths load physics more.
_PATH_S = 2.0
# The seconds between the steps of a predicted path. A coarser step would visibly cut the corner at a bounce.
_PATH_STEP_S = 1 / 15
# The number of newest lessons and edits that the page lists. It bounds a reply that is sent after each change.
_MAX_ENTRIES = 200


class ConsoleApi:
    """The page's calls. Each public method is served at `/calls/NAME`, and takes and returns JSON values.

    The page uses the methods' and the arguments' names, so its JavaScript must change with them.
    """

    def __init__(self, client: OperatorClient) -> None:
        self._client, self._history = client, History(client)
        # One feed for each camera, and one for a page that has not chosen a camera.
        self._feed = lru_cache(MAX_CAMERAS + 1)(partial(FrameFeed, client))
        client.watch()

    def status(self) -> dict[str, Any]:
        """Returns the missing nodes, the seconds since the last frame, the knowledge's hash and the open questions."""
        client, received_at = self._client, self._client.recent_observations.received_at
        return {
            "namespace": client.node.get_namespace(),
            "missing": client.missing_nodes(),
            "silence": time.monotonic() - received_at if received_at else None,
            "knowledge": client.knowledge_hash,
            "questions": [
                {"id": q.id, "text": q.text, "tracks": q.tracks, "suggestions": list(map(asdict, q.suggestions))}
                | {"imagined": bool(q.imagined_in)}
                for q in client.questions
            ],
        }

    def frame(self, heard: float, source: str) -> dict[str, Any] | None:
        """Waits briefly for a live frame newer than the one received at `heard`, and returns it, or else None."""
        return self._feed(source).after(heard)

    def paths(self, observation: dict[str, Any], source: str) -> dict[str, Any]:
        """Predicts the next `_PATH_S` seconds of an observation, and stores nothing.

        If the observation is empty, it starts from the newest one of the camera `source`.
        """
        with _refusing_malformed():
            start = observation_from_json(observation) if observation else None
        trajectory = self._client.predict(_PATH_S, start=start, step=_PATH_STEP_S, uncertain=True, source=source)
        return page_data.prediction(trajectory)

    def physics(self, item: dict[str, Any]) -> list[dict[str, Any]]:
        """Returns the physical properties that apply to one instance."""
        with _refusing_malformed():
            instance = instance_from_json(item)
            check_instance(instance)
        return list(map(asdict, self._client.physics_of(instance)))

    def picture(self, question: int) -> str:
        """Returns a question's picture as a data URL."""
        return page_data.data_url(self._client.picture(question), "jpeg")

    def answer(self, question: int, text: str) -> dict[str, Any]:
        return asdict(self._client.answer(Answer(text, question)))

    def teach(self, observation: dict[str, Any], tracks: list[int], text: str) -> dict[str, Any]:
        """Teaches a lesson about some tracks of an observation.

        The page sends the observation that the operator saw, since the live scene may have changed while they typed.
        """
        with _refusing_malformed():
            scene, chosen = observation_from_json(observation), list(map(int, tracks))
        if not chosen:
            raise VividNetError("choose the parts first")
        return asdict(self._client.teach_scene(scene, text, chosen))

    def set_rectangle(self, source: str, corners: list[float], size: list[float], walls: bool) -> str:
        """Calibrates a camera in metres from a rectangle, or returns it to pixels if there are no corners."""
        with _refusing_malformed():
            numbers, sides = [round(float(number), 1) for number in corners], list(map(float, size))
        names = self._client.set_rectangle(source, numbers, sides, walls)
        settings = ", ".join(f"{name}: {value}" for name, value in names.items() if value)
        return f"The camera is in metres until the nodes stop. To keep that, set these parameters: {settings}"

    def lessons(self) -> list[dict[str, Any]]:
        """Returns the newest lessons and edits. Undos are left out, since the undone entry is marked as such."""
        knowledge = self._client.network().knowledge
        undos = {edit.id for edit in knowledge.edits if edit.action is EditAction.UNDO}
        return [asdict(entry) for entry in catalogue.history(knowledge) if entry.number not in undos][-_MAX_ENTRIES:]

    def undo(self, number: int) -> str:
        return self._client.knowledge.undo(number)

    def rename(self, name: str, new_name: str) -> str:
        return self._client.knowledge.rename(name, new_name)

    def forget(self, name: str) -> str:
        return self._client.knowledge.forget(name)

    def graph(self) -> dict[str, Any]:
        """Returns the capsule graph: its edges, and its symbols level by level, with composites before their parts."""
        network = self._client.network()
        taught = {symbol.name: asdict(symbol) for symbol in catalogue.symbols(network)}
        cards = [
            [
                {"name": name, "taught": taught.get(name)}
                | {"scene": page_data.scene(Observation((capsule_graph.specimen(network, name),)))}
                for name in level
            ]
            for level in reversed(capsule_graph.levels(network))
        ]
        return {"levels": cards, "edges": list(network.graph.edges)}

    def drawing(self, symbol: str, values: dict[str, float]) -> dict[str, Any]:
        """Returns a scene that shows a taught symbol with these values (0 to 1) of its adjectives and verbs."""
        network = self._client.network()
        if not (capsule := network.capsules.get(symbol)):
            raise VividNetError(f"there is no symbol called {symbol!r}", Status.UNKNOWN_OBJECT)
        for name, value in values.items():
            if not (name in capsule.attribute_is_verb and isinstance(value, int | float) and 0 <= value <= 1):
                raise VividNetError(f"{symbol} has no attribute {name!r} that can be {value!r}")
        return page_data.scene(Observation((network.decode(symbol, values),)))

    def stretch(self, length: int, around: int) -> dict[str, Any] | None:
        """Returns a stretch of the main time-line with its forks, as `History.stretch` describes."""
        return self._history.stretch(length, around)

    def recall(self, number: int, backwards: bool) -> dict[str, Any]:
        """Returns the remembered scene with this observation id, or the next one in the given direction."""
        return page_data.scene(self._history.at(number, backwards))

    def imagine(self, origin: str, changes: list[dict[str, Any]], seconds: float) -> dict[str, Any]:
        """Runs a what-if: sets each change's `values` on its `track` in `origin`, and stores the prediction."""
        with _refusing_malformed():
            sets = [Set(int(change["track"]), {n: float(v) for n, v in change["values"].items()}) for change in changes]
        start = self._client.fabricate(*sets, origin=origin) if sets else origin
        trajectory = self._client.predict(seconds, origin=start, step=_PATH_STEP_S, store=True)
        return {
            "timeline": trajectory.timeline,
            "scene": page_data.scene(trajectory.start),
            "future": page_data.prediction(trajectory),
        }

    def timeline(self, number: int) -> dict[str, Any]:
        """Returns a stored time-line's first scene and its motion, in the same form as `imagine`."""
        scenes = [scene for page in self._client.pages(f"REPLAY FROM TIMELINE {number}") for scene in page.observations]
        return {"timeline": number, "scene": page_data.scene(scenes[0]), "future": page_data.future(scenes)}

    def query(self, text: str, page: str) -> dict[str, Any]:
        """Runs a query, and returns one page of its result. `page` is empty, or the last result's `next_page`."""
        result = self._client.query(text, page=page)
        return replace(result, observations=[], frames=[]).to_json() | {
            "rows": [{name: _json_safe(value) for name, value in row.items()} for row in result.rows],
            "count": len(result.observations),
            "scenes": page_data.film(result.observations),
            "frames": [page_data.data_url(frame, "png") for frame in page_data.thinned(result.frames)],
        }


def _json_safe(value: Value) -> Value:
    """Turns a very large integer, such as a stamp in nanoseconds, into a string, since JavaScript would round it."""
    return str(value) if isinstance(value, int) and abs(value) >= 2**53 else value


@contextmanager
def _refusing_malformed() -> Iterator[None]:
    """Turns an error from reading the page's JSON into a `VividNetError`, which the page can show."""
    try:
        yield
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise VividNetError(f"the call is malformed: {error!r}") from error
