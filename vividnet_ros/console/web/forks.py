"""Makes, lists, plays and forgets forks for the page.

A what-if is two time-lines: a fabrication that holds the operator's changes, which is its premise, and a prediction
from there. The page shows the pair as one.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from vividnet_ros.console.web import page_data
from vividnet_ros.errors import VividNetError
from vividnet_ros.memory.prediction_monitor import Surprise
from vividnet_ros.memory.timelines import Timeline
from vividnet_ros.query.language.requests import Set
from vividnet_ros.query.planner_api import MAX_SURPRISES
from vividnet_ros.ros.client.operator_client import OperatorClient
from vividnet_ros.scene.model import MAIN_TIMELINE, Kind

# The maximum expiring forks listed for a stretch, newest kept. A planner may store very many, which would swamp the
# list and slow a reply that the page asks for repeatedly.
MAX_FORKS = 60


class Forks:
    """The imagined time-lines, and the recent surprises to show with them."""

    def __init__(self, client: OperatorClient) -> None:
        self._client, self._surprises = client, deque[Surprise](maxlen=MAX_SURPRISES)

    def listed(self, timelines: Sequence[Timeline], first_id: int, last_id: int) -> dict[str, Any]:
        """Describes every kept fork, and the newest others that start between these ids or from nothing."""
        main, *others = timelines
        self._surprises.extend(self._client.surprises())
        surprises, roots = self._surprises.copy(), _roots(others)
        fabricated = {fork.number: fork for fork in others if fork.kind is Kind.FABRICATED}
        what_ifs = [fork for fork in others if fork.kind is Kind.PREDICTED and fork.parent in fabricated]
        # A premise that was kept for its own sake is listed beside the what-ifs that expire.
        premises = {fork.parent for fork in what_ifs if _is_kept(fork) or not _is_kept(fabricated[fork.parent or 0])}
        forks = [fork for fork in others if fork.number not in premises]
        expiring = [f for f in forks if not _is_kept(f) and first_id <= (roots[f.number] or first_id) <= last_id]
        shown = sorted((*filter(_is_kept, forks), *expiring[-MAX_FORKS:]), key=lambda fork: fork.number)
        return {
            "left_out": max(len(expiring) - MAX_FORKS, 0),
            "forks": [
                asdict(fork)
                | {"over": (fork.last_stamp_ns or 0) < (main.last_stamp_ns or 0), "root": roots[fork.number]}
                | {"supposing": fork.kind is Kind.PREDICTED and fork.parent in fabricated}
                | {"surprises": [asdict(surprise) for surprise in surprises if surprise.timeline == fork.number]}
                for fork in shown
            ],
        }

    def imagine(self, origin: str, changes: Sequence[Set], seconds: float, step: float, source: str) -> dict[str, Any]:
        """Stores a prediction from `origin` with these changes made, and returns it for the page to play."""
        premise = self._client.fabricate(*changes, origin=origin) if changes else None
        try:
            trajectory = self._client.predict(seconds, origin=premise or origin, step=step, store=True, source=source)
        except VividNetError:
            if premise:
                self._client.query(f"FORGET TIMELINE {premise.timeline}")
            raise
        scene, future = page_data.scene(trajectory.start), page_data.prediction(trajectory)
        return {"timeline": trajectory.timeline, "scene": scene, "future": future}

    def stored(self, number: int) -> dict[str, Any]:
        """Returns a stored time-line in the same form as `imagine`."""
        pages = list(self._client.pages(f"REPLAY FROM TIMELINE {number}"))
        scenes = [scene for page in pages for scene in page.observations]
        fork = next((fork for fork in self._client.timelines() if fork.number == number), None)
        if fork and fork.kind is Kind.PREDICTED and fork.forked_from:
            # Without its starting scene, which may have expired, it plays from its first step.
            with suppress(VividNetError):
                scenes[:0] = self._client.replay(origin=f"@{fork.forked_from}").observations
        future = page_data.future(scenes, pages[0].contacts)
        return {"timeline": number, "scene": page_data.scene(scenes[0]), "future": future}

    def forget(self, number: int) -> None:
        """Forgets a fork, and also its premise unless that is kept or has another fork."""
        (forgotten,) = self._client.query(f"FORGET TIMELINE {number}").rows
        others = self._client.timelines()
        premise = next((fork for fork in others if fork.number == forgotten["parent"]), None)
        is_what_if = forgotten["kind"] == Kind.PREDICTED and premise and premise.kind is Kind.FABRICATED
        if premise and is_what_if and not (_is_kept(premise) or any(fork.parent == premise.number for fork in others)):
            # It may expire by itself in the meantime.
            with suppress(VividNetError):
                self._client.query(f"FORGET TIMELINE {premise.number}")


def _is_kept(fork: Timeline) -> bool:
    return fork.expires_in is None


def _roots(timelines: Sequence[Timeline]) -> dict[int, int | None]:
    """Maps each fork to the id of the perceived observation that it descends from, even through other forks.

    The id is None if the fork has no such origin, or if memory no longer holds a fork in between.
    """
    roots: dict[int, int | None] = {}
    for fork in timelines:
        roots[fork.number] = fork.forked_from if fork.parent == MAIN_TIMELINE else roots.get(fork.parent or 0)
    return roots
