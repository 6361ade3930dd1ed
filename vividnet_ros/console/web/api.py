"""All that the page can ask for. Each public method takes and returns what JSON can hold."""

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

_PATH_S, _PATH_STEP_S = 2.0, 1 / 15
_MAX_ENTRIES = 200


class ConsoleApi:
    def __init__(self, link: OperatorClient) -> None:
        self._link, self._history = link, History(link)
        self._feed = lru_cache(MAX_CAMERAS + 1)(partial(FrameFeed, link))
        link.watch()

    def status(self) -> dict[str, Any]:
        link, heard = self._link, self._link.recent_observations.received_at
        return {
            "namespace": link.node.get_namespace(),
            "missing": link.missing_nodes(),
            "silence": time.monotonic() - heard if heard else None,
            "knowledge": link.knowledge_hash,
            "questions": [
                {"id": q.id, "text": q.text, "tracks": q.tracks, "suggestions": list(map(asdict, q.suggestions))}
                | {"imagined": bool(q.imagined_in)}
                for q in link.questions
            ],
        }

    def frame(self, heard: float, source: str) -> dict[str, Any] | None:
        return self._feed(source).after(heard)

    def paths(self, observation: dict[str, Any], source: str) -> dict[str, Any]:
        """The next seconds of this scene, or with an empty one of this camera's newest. Nothing is stored."""
        with _from_the_page():
            start = observation_from_json(observation) if observation else None
        ahead = self._link.predict(_PATH_S, start=start, step=_PATH_STEP_S, uncertain=True, source=source)
        return page_data.prediction(ahead)

    def physics(self, item: dict[str, Any]) -> list[dict[str, Any]]:
        with _from_the_page():
            instance = instance_from_json(item)
            check_instance(instance)
        return list(map(asdict, self._link.physics_of(instance)))

    def picture(self, question: int) -> str:
        return page_data.data_url(self._link.picture(question), "jpeg")

    def answer(self, question: int, text: str) -> dict[str, Any]:
        return asdict(self._link.answer(Answer(text, question)))

    def teach(self, observation: dict[str, Any], tracks: list[int], text: str) -> dict[str, Any]:
        """About the scene as the operator saw it, which may have changed while they typed."""
        with _from_the_page():
            scene, chosen = observation_from_json(observation), list(map(int, tracks))
        if not chosen:
            raise VividNetError("choose the parts first")
        return asdict(self._link.teach_scene(scene, text, chosen))

    def set_rectangle(self, source: str, corners: list[float], size: list[float], walls: bool) -> str:
        """Puts a camera in metres, or with no corners back in pixels."""
        with _from_the_page():
            numbers, sides = [round(float(number), 1) for number in corners], list(map(float, size))
        names = self._link.set_rectangle(source, numbers, sides, walls)
        settings = ", ".join(f"{name}: {value}" for name, value in names.items() if value)
        return f"The camera is in metres until the nodes stop. To keep that, set these parameters: {settings}"

    def lessons(self) -> list[dict[str, Any]]:
        """An undo is left out, since it shows in the entry that it took back."""
        knowledge = self._link.network().knowledge
        undos = {edit.id for edit in knowledge.edits if edit.action is EditAction.UNDO}
        return [asdict(own) for own in catalogue.history(knowledge) if own.number not in undos][-_MAX_ENTRIES:]

    def undo(self, number: int) -> str:
        return self._link.knowledge.undo(number)

    def rename(self, name: str, new_name: str) -> str:
        return self._link.knowledge.rename(name, new_name)

    def forget(self, name: str) -> str:
        return self._link.knowledge.forget(name)

    def graph(self) -> dict[str, Any]:
        """The symbols level by level, with wholes before their parts."""
        network = self._link.network()
        taught = {own.name: asdict(own) for own in catalogue.symbols(network)}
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
        network = self._link.network()
        if not (capsule := network.capsules.get(symbol)):
            raise VividNetError(f"there is no symbol called {symbol!r}", Status.UNKNOWN_OBJECT)
        for name, value in values.items():
            if not (name in capsule.attribute_is_verb and isinstance(value, int | float) and 0 <= value <= 1):
                raise VividNetError(f"{symbol} has no attribute {name!r} that can be {value!r}")
        return page_data.scene(Observation((network.decode(symbol, values),)))

    def stretch(self, length: int, around: int) -> dict[str, Any] | None:
        return self._history.stretch(length, around)

    def recall(self, number: int, backwards: bool) -> dict[str, Any]:
        return page_data.scene(self._history.at(number, backwards))

    def imagine(self, origin: str, changes: list[dict[str, Any]], seconds: float) -> dict[str, Any]:
        """Stores the origin's future, after setting each change's `values` on its `track`."""
        with _from_the_page():
            sets = [Set(int(own["track"]), {n: float(v) for n, v in own["values"].items()}) for own in changes]
        start = self._link.fabricate(*sets, origin=origin) if sets else origin
        ahead = self._link.predict(seconds, origin=start, step=_PATH_STEP_S, store=True)
        return {
            "timeline": ahead.timeline,
            "scene": page_data.scene(ahead.start),
            "future": page_data.prediction(ahead),
        }

    def timeline(self, number: int) -> dict[str, Any]:
        scenes = [own for page in self._link.pages(f"REPLAY FROM TIMELINE {number}") for own in page.observations]
        return {"timeline": number, "scene": page_data.scene(scenes[0]), "future": page_data.future(scenes)}

    def query(self, text: str, page: str) -> dict[str, Any]:
        result = self._link.query(text, page=page)
        return replace(result, observations=[], frames=[]).to_json() | {
            "rows": [{name: _exact(value) for name, value in row.items()} for row in result.rows],
            "count": len(result.observations),
            "scenes": page_data.film(result.observations),
            "frames": [page_data.data_url(frame, "png") for frame in page_data.thinned(result.frames)],
        }


def _exact(value: Value) -> Value:
    """A browser would round a stamp in nanoseconds."""
    return str(value) if isinstance(value, int) and abs(value) >= 2**53 else value


@contextmanager
def _from_the_page() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise VividNetError(f"the call is malformed: {error!r}") from error
