"""What a query returns (7.1.2): trees, rows, and a graph of groups."""

import base64
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, TypeAlias

import cv2
import networkx as nx
import numpy as np

from vividnet_ros.expressions.tree import Value
from vividnet_ros.memory.timelines import Timeline
from vividnet_ros.scene.codec import observation_from_json, observation_to_json
from vividnet_ros.scene.model import MAIN_TIMELINE, NANOSECONDS, Observation
from vividnet_ros.scene.motion.trajectory import Contact
from vividnet_ros.scene.planar.polygons import Array

Row: TypeAlias = dict[str, Value]


@dataclass(frozen=True)
class Group:
    """`rows` are indices into the result's rows."""

    key: tuple[Value, ...]
    rows: tuple[int, ...]


class Link(NamedTuple):
    """The group with the index `later` came straight after the `earlier` one, so many times."""

    earlier: int
    later: int
    times: int = 1


@dataclass(frozen=True)
class Result:
    """`frames` are PNG files, and `contacts` are a prediction's. `next_page` is empty unless more rows follow.

    `origin_id` and `origin_stamp_ns` are those of the observation that a prediction or fabrication
    started from, or of the last one that a replay matched.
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

    def graph(self) -> "nx.DiGraph[tuple[Value, ...]]":
        """The groups as nodes, named by their keys and holding their `rows`. Each link is an edge, with its `times`."""
        graph: nx.DiGraph[tuple[Value, ...]] = nx.DiGraph()
        graph.add_nodes_from((group.key, {"rows": [self.rows[row] for row in group.rows]}) for group in self.groups)
        graph.add_edges_from((self.groups[a].key, self.groups[b].key, {"times": n}) for a, b, n in self.links)
        return graph

    def pictures(self) -> list[Array]:
        """The frames as BGR arrays."""
        return [cv2.imdecode(np.frombuffer(frame, np.uint8), cv2.IMREAD_COLOR) for frame in self.frames]

    def to_json(self) -> dict[str, Any]:
        return {
            "observations": [observation_to_json(observation) for observation in self.observations],
            "rows": self.rows,
            "groups": [
                {"key": group.key, "rows": [self.rows[row] for row in group.rows], "indices": group.rows}
                for group in self.groups
            ],
            "links": [{"from": a, "to": b, "times": times} for a, b, times in self.links],
            "frames": [base64.b64encode(frame).decode() for frame in self.frames],
            "contacts": [{**own._asdict(), "time": own.stamp_ns / NANOSECONDS} for own in self.contacts],
            "next_page": self.next_page,
            "origin_id": self.origin_id,
            "origin_stamp_ns": self.origin_stamp_ns,
        }


def result_from_json(data: dict[str, Any]) -> Result:
    return Result(
        list(map(observation_from_json, data["observations"])),
        data["rows"],
        [Group(tuple(group["key"]), tuple(group["indices"])) for group in data["groups"]],
        [Link(link["from"], link["to"], link["times"]) for link in data["links"]],
        list(map(base64.b64decode, data["frames"])),
        [Contact(tuple(own["tracks"]), *(own[name] for name in Contact._fields[1:])) for own in data["contacts"]],
        *(data[name] for name in ("next_page", "origin_id", "origin_stamp_ns")),
    )


def of_timelines(timelines: Sequence[Timeline]) -> Result:
    """A row and a group for each, with a link for each fork and each merge."""
    places = {own.number: place for place, own in enumerate(timelines)}
    forks = [(own.parent, own.number) for own in timelines]
    merges = [(own.number, MAIN_TIMELINE) for own in timelines if own.merged_into]
    return Result(
        rows=[asdict(own) | {"kind": own.kind.value} for own in timelines],
        groups=[Group((number,), (place,)) for number, place in places.items()],
        links=sorted(Link(places[a], places[b]) for a, b in (*forks, *merges) if a in places and b in places),
    )
