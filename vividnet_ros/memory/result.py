"""What a query returns (7.1.2): trees, rows, and a graph of groups."""

import base64
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import networkx as nx

from vividnet_ros.expressions.tree import Value
from vividnet_ros.scene.codec import observation_to_json
from vividnet_ros.scene.model import NANOSECONDS, Observation
from vividnet_ros.scene.trajectory import Contact

Row: TypeAlias = dict[str, Value]


@dataclass(frozen=True)
class Group:
    """`rows` are indices into the result's rows."""

    key: tuple[Value, ...]
    rows: tuple[int, ...]


@dataclass(frozen=True)
class Result:
    """A link joins two groups, by index, where the second followed the first. `frames` are PNG files.

    `origin_id` and `origin_stamp_ns` are those of the observation that a prediction or fabrication
    started from, or of the last one that a replay matched. `contacts` are a prediction's.
    """

    observations: list[Observation] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    links: list[tuple[int, int]] = field(default_factory=list)
    frames: list[bytes] = field(default_factory=list)
    truncated: bool = False
    origin_id: int | None = None
    origin_stamp_ns: int = 0
    contacts: list[Contact] = field(default_factory=list)

    def graph(self) -> "nx.DiGraph[tuple[Value, ...]]":
        """The groups as nodes, named by their keys and holding their `rows`, with an edge for each link."""
        graph: nx.DiGraph[tuple[Value, ...]] = nx.DiGraph()
        graph.add_nodes_from((group.key, {"rows": [self.rows[row] for row in group.rows]}) for group in self.groups)
        graph.add_edges_from((self.groups[a].key, self.groups[b].key) for a, b in self.links)
        return graph

    def to_json(self) -> dict[str, Any]:
        return {
            "observations": [observation_to_json(observation) for observation in self.observations],
            "rows": self.rows,
            "groups": [{"key": group.key, "rows": [self.rows[row] for row in group.rows]} for group in self.groups],
            "links": [{"from": a, "to": b} for a, b in self.links],
            "frames": [base64.b64encode(frame).decode() for frame in self.frames],
            "contacts": [{**own._asdict(), "time": own.stamp_ns / NANOSECONDS} for own in self.contacts],
            "truncated": self.truncated,
        }
