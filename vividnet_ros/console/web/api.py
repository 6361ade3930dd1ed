"""The calls that the web page can make to the server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import lru_cache, partial
from typing import Any

from vividnet_ros.capsules.knowledge.lessons import EditAction
from vividnet_ros.console.web import page_data
from vividnet_ros.console.web.forks import Forks
from vividnet_ros.console.web.frame_feed import FrameFeed
from vividnet_ros.console.web.held_scene import with_current_names
from vividnet_ros.console.web.history import History
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.expressions.tree import Value
from vividnet_ros.learning.answers.answer_parser import Answer
from vividnet_ros.learning.answers.mask_selection import selected
from vividnet_ros.learning.editing import capsule_graph, catalogue
from vividnet_ros.physics.model.object_summary import summary_of
from vividnet_ros.physics.model.property_report import properties_of
from vividnet_ros.query.language.requests import Set
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.ros.client.planner_client import wait_until
from vividnet_ros.ros.parameters import MAX_CAMERAS
from vividnet_ros.scene.checks import check_instance
from vividnet_ros.scene.codec import observation_from_json
from vividnet_ros.scene.drawing.framing import own_viewpoint
from vividnet_ros.scene.drawing.solid_masks import SolidMasks
from vividnet_ros.scene.fixtures import is_fixture, without_fixtures
from vividnet_ros.scene.model import Observation
from vividnet_ros.scene.planar.box_selection import enclosed_by
from vividnet_ros.scene.planar.shapes import SHAPES

# The seconds of predicted path in the live view, whose legend states this number. Longer paths load physics more.
_PATH_S = 2.0
# The seconds between the steps of a predicted path. A coarser step would visibly cut the corner at a bounce.
_PATH_STEP_S = 1 / 15
# The number of newest lessons and edits that the page lists. It bounds a reply that is sent after each change.
_MAX_ENTRIES = 200
# The seconds to wait for a change of the knowledge to reach the other nodes and topics. It takes far less.
_CATCH_UP_S = 1.0


class ConsoleApi:
    """The page's calls. Each public method is served at `/calls/NAME`, and takes and returns JSON values.

    The page uses the methods' and the arguments' names, so its JavaScript must change with them.
    """

    def __init__(self, client: OperatorClient) -> None:
        self._client, self._history, self._forks = client, History(client), Forks(client)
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
                | {"imagined": bool(q.imagined_in), "source": q.source}
                for q in client.open_questions
            ],
        }

    def cameras(self) -> dict[str, str]:
        """Returns the unit of each camera that has sent a frame lately, by its topic."""
        return {source: scene.unit for source, scene in sorted(self._client.recent_observations.newest().items())}

    def frame(self, heard: float, source: str) -> dict[str, Any] | None:
        """Waits briefly for a live frame newer than the one received at `heard`, and returns it, or else None."""
        return self._feed(source).after(heard)

    def paths(self, observation: dict[str, Any], source: str) -> dict[str, Any]:
        """Predicts the next `_PATH_S` seconds of an observation, and stores nothing.

        If the observation is empty, it starts from the newest one of the camera `source`.
        """
        start = _scene_from(observation) if observation else None
        trajectory = self._client.predict(_PATH_S, start=start, step=_PATH_STEP_S, uncertain=True, source=source)
        return page_data.prediction(trajectory)

    def reread(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Returns a held scene with the names that the knowledge now gives it."""
        return page_data.scene(with_current_names(self._client, _scene_from(observation)))

    def boxed(self, observation: dict[str, Any], box: list[float]) -> list[int]:
        """Returns the tracks of the objects that a dragged box (x0, y0, x1, y1) selects.

        It is in the scene's unit, but for solids in the pixels of the camera's picture.
        """
        with _refusing_malformed():
            corners = list(map(float, box))
        scene = without_fixtures(_scene_from(observation))
        if viewpoint := own_viewpoint(scene):
            return [item.track for item in selected(scene.objects, corners, SolidMasks(viewpoint, scene.leaves()))]
        return [item.track for item in enclosed_by(scene.objects, corners)]

    def physics(self, observation: dict[str, Any], track: int) -> dict[str, Any]:
        """Returns the summary of a top-level object, and as `details` the properties of its parts' kinds."""
        scene, (properties, model) = _scene_from(observation), self._client.physics_with_model()
        root = names.require(scene, track)
        details = list(map(asdict, properties_of(root, properties, model)))
        return asdict(summary_of(root, scene, model)) | {"details": details, "fixture": is_fixture(root)}

    def matched_crop(self, observation: dict[str, Any], track: int) -> str:
        """Returns the lesson's crop that an object was recognised by, as a data URL, or "" if there is none."""
        crop = self._client.knowledge.matched_crop(names.require(_scene_from(observation), track))
        return page_data.data_url(crop, "webp") if crop else ""

    def set_fixed(self, subject: str, fixed: bool) -> None:
        """States that a symbol or a kind is fixed in place, or that it is not."""
        deadline = time.monotonic() + _CATCH_UP_S
        while True:
            try:
                return self._client.set_physics(subject, {"static": float(fixed)})
            except VividNetError as error:
                # The physics node may not yet have heard of a symbol that was taught a moment ago.
                if error.status is not Status.UNKNOWN_OBJECT or time.monotonic() > deadline:
                    raise

    def picture(self, question: int) -> str:
        """Returns a question's picture as a data URL."""
        return page_data.data_url(self._client.picture(question), "jpeg")

    def answer(self, question: int, text: str) -> dict[str, Any]:
        return asdict(self._client.tell(Answer(text, question)))

    def teach(self, observation: dict[str, Any], tracks: list[int], text: str) -> dict[str, Any]:
        """Teaches a lesson about some tracks of an observation.

        The page sends the observation that the operator saw, since the live scene may have changed while they typed.
        """
        with _refusing_malformed():
            chosen = list(map(int, tracks))
        if not chosen:
            raise VividNetError("choose the parts first")
        return asdict(self._client.teach_scene(_scene_from(observation), text, chosen))

    def has_depth(self, source: str) -> bool:
        return self._client.has_depth(source)

    def set_rectangle(self, source: str, corners: list[float], size: list[float], walls: bool) -> str:
        """Calibrates a camera in metres from a rectangle, or returns it to pixels if there are no corners."""
        with _refusing_malformed():
            numbers, sides = [round(float(number), 1) for number in corners], list(map(float, size))
        values = self._client.set_rectangle(source, numbers, sides, walls)
        settings = ", ".join(f"{name}: {value}" for name, value in values.items() if value)
        return f"The camera is in metres until the nodes stop. To keep that, set these parameters: {settings}"

    def lessons(self) -> list[dict[str, Any]]:
        """Returns the newest lessons and edits. Undos are left out, since the undone entry is marked as such."""
        knowledge = self._client.network().knowledge
        undos = {edit.id for edit in knowledge.edits if edit.action is EditAction.UNDO}
        return [asdict(entry) for entry in catalogue.history(knowledge) if entry.number not in undos][-_MAX_ENTRIES:]

    def undo(self, number: int) -> dict[str, Any]:
        """Undoes a lesson or an edit. Returns the reply, and the ids of the questions that have opened again."""
        client, before = self._client, {question.id for question in self._client.open_questions}
        lesson = next((lesson for lesson in client.network().knowledge.lessons if lesson.id == number), None)
        message = client.knowledge.undo(number)

        def reopened() -> list[int]:
            return [question.id for question in client.open_questions if question.id not in before]

        if lesson:
            # The questions are published straight after the knowledge.
            client.network()
            wait_until(lambda: lesson.question in reopened() if lesson.question else reopened(), _CATCH_UP_S)
        return {
            "message": message,
            "reopened": sorted(reopened(), key=lambda id_: not lesson or id_ != lesson.question),
        }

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
        """Returns a scene that shows a taught symbol with these values (0 to 1) of its adjectives and verbs.

        Its frame holds the symbol at both ends of every slider, so that a change of size or place can be seen.
        """
        network = self._client.network()
        if not (capsule := network.capsules.get(symbol)):
            raise VividNetError(f"there is no symbol called {symbol!r}", Status.UNKNOWN_OBJECT)
        for name, value in values.items():
            if not (name in capsule.attribute_is_verb and isinstance(value, int | float) and 0 <= value <= 1):
                raise VividNetError(f"{symbol} has no attribute {name!r} that can be {value!r}")
        sliders = capsule.attribute_is_verb
        ends = [dict.fromkeys(moved, end) for moved in (sliders, *zip(sliders)) for end in (0.0, 1.0)]
        return page_data.film([Observation((network.decode(symbol, chosen),)) for chosen in (values, *ends)])[0]

    def stretch(self, length: int, around: int, including: int) -> dict[str, Any]:
        """Returns a `stretch` of the main time-line as `History.stretch` describes it, and the forks to list."""
        timelines = self._client.timelines()
        stretch = self._history.stretch(timelines[0], length, around, including)
        first_id, last_id = (end["id"] for end in stretch["ends"]) if stretch else (0, 0)
        return {"stretch": stretch} | self._forks.listed(timelines, first_id, last_id)

    def recall(self, number: int, backwards: bool, source: str) -> dict[str, Any]:
        """Returns the remembered scene with this observation id, or the next one in the given direction."""
        return page_data.scene(self._history.at(number, backwards, source))

    def symbols(self) -> list[str]:
        """Returns the names that memory can be searched for, with the taught ones first."""
        network = self._client.network()
        return [*sorted(network.capsules), *network.added_specimens, *SHAPES]

    def sighting(self, symbol: str, seconds: float, source: str) -> dict[str, Any]:
        """Returns the scene that shows where a symbol was `seconds` ago, and how much `earlier` than that it is."""
        found, earlier = self._history.sighting(symbol, seconds, source)
        return {"scene": page_data.scene(found), "earlier": earlier}

    def imagine(self, origin: str, changes: list[dict[str, Any]], seconds: float, source: str) -> dict[str, Any]:
        """Runs a what-if: sets each change's `values` on its `track` in `origin`, and stores the prediction."""
        with _refusing_malformed():
            sets = [Set(int(change["track"]), {n: float(v) for n, v in change["values"].items()}) for change in changes]
        return self._forks.imagine(origin, sets, seconds, _PATH_STEP_S, source)

    def timeline(self, number: int) -> dict[str, Any]:
        return self._forks.stored(number)

    def forget_fork(self, number: int) -> None:
        self._forks.forget(number)

    def query(self, text: str, page: str) -> dict[str, Any]:
        """Runs a query, and returns one page of its result. `page` is empty, or the last result's `next_page`."""
        result = self._client.query(text, page=page)
        return replace(result, observations=[], frames=[], photos=[]).to_json() | {
            "rows": [{name: _json_safe(value) for name, value in row.items()} for row in result.rows],
            "photos": [
                {"track": photo.track, "last": photo.last, "picture": page_data.data_url(photo.jpeg, "jpeg")}
                for photo in result.photos
            ],
            "count": len(result.observations),
            "scenes": page_data.film(result.observations),
            "frames": [page_data.data_url(frame, "png") for frame in page_data.thinned(result.frames)],
        }


def _scene_from(observation: dict[str, Any]) -> Observation:
    """Reads and checks an observation that the page sent."""
    with _refusing_malformed():
        scene = observation_from_json(observation)
        for item in scene.walk():
            check_instance(item)
    return scene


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
