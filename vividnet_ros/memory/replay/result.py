"""What a query returns (7.1.2): observations, rows, and a graph of groups."""

import base64
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.expressions.names import INSTANCE_FIELDS
from vividnet_ros.expressions.tree import Value
from vividnet_ros.memory.timelines import Timeline
from vividnet_ros.scene.codec import observation_from_json, observation_to_json
from vividnet_ros.scene.model import MAIN_TIMELINE, NANOSECONDS, Observation
from vividnet_ros.scene.motion.trajectory import Contact
from vividnet_ros.scene.photo import Photo
from vividnet_ros.scene.planar.polygons import Array

# networkx and OpenCV take 15 MB each. The memory node seldom needs them, so what it imports leaves them until used.
if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

Row: TypeAlias = dict[str, Value]


@dataclass(frozen=True)
class Group:
    """The rows that share one GROUP BY `key`. `rows` holds indices into the rows of the result."""

    key: tuple[Value, ...]
    rows: tuple[int, ...]


class Link(NamedTuple):
    """An edge between two groups: how many `times` the group `later` came straight after the group `earlier`.

    Both are indices into the groups of the result.
    """

    earlier: int
    later: int
    times: int = 1


@dataclass(frozen=True)
class Result:
    """The answer to a query, or one page of it.

    `frames` are rendered PNG files, and `contacts` are those of a prediction. `next_page` is empty unless more rows
    follow. `origin_id` and `origin_stamp_ns` identify the observation that a prediction or fabrication started from, or
    the last observation that a replay matched. `simulator` names the one that made a prediction. `photos` are
    those of the rows' tracks, if they were asked for.
    """

    observations: list[Observation] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    frames: list[bytes] = field(default_factory=list)
    contacts: list[Contact] = field(default_factory=list)
    next_page: str = ""
    origin_id: int | None = None
    origin_stamp_ns: int = 0
    simulator: str = ""
    photos: list[Photo] = field(default_factory=list)

    def graph(self) -> "nx.DiGraph[tuple[Value, ...]]":
        """Returns the groups and links as a directed graph.

        Each node is a group's key, and holds the group's `rows`. Each edge is a link, and holds its `times`.
        """
        import networkx as nx

        graph: nx.DiGraph[tuple[Value, ...]] = nx.DiGraph()
        graph.add_nodes_from((group.key, {"rows": [self.rows[row] for row in group.rows]}) for group in self.groups)
        graph.add_edges_from((self.groups[a].key, self.groups[b].key, {"times": n}) for a, b, n in self.links)
        return graph

    def pictures(self) -> list[Array]:
        """Returns the rendered frames as BGR arrays."""
        import cv2

        return [cv2.imdecode(np.frombuffer(frame, np.uint8), cv2.IMREAD_COLOR) for frame in self.frames]

    def to_pandas(self) -> "pd.DataFrame":
        """Returns the rows as a data frame. A result with no rows of its own has one for each object in each scene."""
        try:
            import pandas as pd
        except ImportError:
            raise VividNetError("to_pandas needs pandas: pip install pandas") from None
        rows = self.rows or [
            {"id": scene.id, "time": scene.time} | {name: getattr(item, name) for name in INSTANCE_FIELDS}
            for scene in self.observations
            for item in scene.objects
        ]
        frame = pd.DataFrame(rows)
        if "clock" in frame and pd.api.types.is_float_dtype(frame["clock"]):
            frame["clock"] = pd.to_datetime(frame["clock"], unit="s", utc=True).dt.round("us")
        return frame

    def to_json(self) -> dict[str, Any]:
        """Returns the result as JSON data, with the frames and photos in base64."""
        return {
            "observations": [observation_to_json(observation) for observation in self.observations],
            "rows": self.rows,
            "groups": [
                {"key": group.key, "rows": [self.rows[row] for row in group.rows], "indices": group.rows}
                for group in self.groups
            ],
            "links": [{"from": a, "to": b, "times": times} for a, b, times in self.links],
            "frames": [base64.b64encode(frame).decode() for frame in self.frames],
            "contacts": [
                {**contact._asdict(), "z": contact.z, "time": contact.stamp_ns / NANOSECONDS}
                for contact in self.contacts
            ],
            "next_page": self.next_page,
            "origin_id": self.origin_id,
            "origin_stamp_ns": self.origin_stamp_ns,
            "simulator": self.simulator,
            "photos": [asdict(photo) | {"jpeg": base64.b64encode(photo.jpeg).decode()} for photo in self.photos],
        }


def result_from_json(data: dict[str, Any]) -> Result:
    """Rebuilds a result from the output of `Result.to_json`."""
    return Result(
        list(map(observation_from_json, data["observations"])),
        data["rows"],
        [Group(tuple(group["key"]), tuple(group["indices"])) for group in data["groups"]],
        [Link(link["from"], link["to"], link["times"]) for link in data["links"]],
        list(map(base64.b64decode, data["frames"])),
        [
            Contact.of(**{name: contact[name] for name in Contact._fields}, z=contact.get("z", 0.0))
            for contact in data["contacts"]
        ],
        data["next_page"],
        data["origin_id"],
        data["origin_stamp_ns"],
        data.get("simulator", ""),
        [Photo(**photo | {"jpeg": base64.b64decode(photo["jpeg"])}) for photo in data.get("photos", ())],
    )


def of_timelines(timelines: Sequence[Timeline]) -> Result:
    """Returns the result of TIMELINES: a row and a group for each time-line, and a link for each fork and merge."""
    indices = {timeline.number: index for index, timeline in enumerate(timelines)}
    forks = [(timeline.parent, timeline.number) for timeline in timelines]
    merges = [(timeline.number, MAIN_TIMELINE) for timeline in timelines if timeline.merged_into]
    return Result(
        rows=[asdict(timeline) | {"kind": timeline.kind.value} for timeline in timelines],
        groups=[Group((number,), (index,)) for number, index in indices.items()],
        links=sorted(Link(indices[a], indices[b]) for a, b in (*forks, *merges) if a in indices and b in indices),
    )
