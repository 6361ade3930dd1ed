"""Picks a node's sections from its parameter files, and warns of those that would be ignored.

ROS applies a section only if its heading matches the node's whole name, and says nothing of the others. Here a node's
bare name matches in any namespace, and a more specific heading wins wherever it stands. ROS still reads the values.
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

from vividnet_ros.errors import VividNetError
from vividnet_ros.ros.launching.node_list import NAMESPACE, NODES
from vividnet_ros.ros.parameters import BY_NAME

# The key that ends a section's heading, and holds its parameters.
_PARAMETERS_KEY = "ros__parameters"
# How specific a heading is: for any node, for a node's name in any namespace, or for its whole name.
_ANY_NODE, _BY_NAME, _BY_WHOLE_NAME = 1, 2, 3


@contextmanager
def node_arguments(role: str, arguments: Sequence[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yields a command line whose parameter files hold just this node's parameters, and a list of warnings.

    `role` is one of `NODES`. The new files last as long as the context.
    """
    namespace = _remapped("__ns", role, arguments) or NAMESPACE
    name = _remapped("__(?:node|name)", role, arguments) or role
    rewritten, warnings = list(arguments), list[str]()
    with tempfile.TemporaryDirectory(prefix="vividnet-") as folder:
        for index, flag in enumerate(arguments[:-1], 1):
            if flag == "--params-file":
                values, ignored = _select(Path(arguments[index]), namespace, name, role)
                warnings += [f"{arguments[index]}: {warning}" for warning in ignored]
                rewritten[index] = f"{folder}/{index}.yaml"
                section = _mapping({"/**": _mapping({_PARAMETERS_KEY: _mapping(values)})})
                Path(rewritten[index]).write_text(yaml.serialize(section), "utf-8")
        yield rewritten, warnings


def _remapped(what: str, role: str, arguments: Sequence[str]) -> str:
    """Returns the value of the first rule that remaps `what` for this node, or an empty text."""
    rules = (re.fullmatch(rf"(?:{role}:)?{what}:=(.*)", argument) for argument in arguments)
    return next((rule[1] for rule in rules if rule), "")


def _select(path: Path, namespace: str, name: str, role: str) -> tuple[dict[str, yaml.Node], list[str]]:
    """Returns the values that one file gives this node, and warnings about what it gives in vain."""
    try:
        # ROS reads with libyaml too, which unlike PyYAML's own parser takes a tab for a space.
        roots = yaml.compose_all(path.read_bytes(), yaml.CSafeLoader)
        sections = [section for root in roots for section in _sections(root, "")]
    except yaml.YAMLError as error:
        raise VividNetError(f"the parameter file cannot be read: {path}: {error}") from error
    values, warnings = dict[str, yaml.Node](), list[str]()
    for heading, given in sorted(sections, key=lambda section: _specificity(section[0], namespace, name)):
        if specificity := _specificity(heading, namespace, name):
            values |= given
        if specificity > _ANY_NODE:
            warnings += [
                f"{key} is ignored under {heading!r}, since it belongs to {' and '.join(BY_NAME[key].nodes)}"
                for key in given
                if key in BY_NAME and role not in BY_NAME[key].nodes
            ]
    strays = [
        heading for heading, _ in sections if not any(_specificity(heading, namespace, node) for node in (name, *NODES))
    ]
    if strays:
        warnings.append(
            f"what is under {', '.join(map(repr, strays))} is ignored. "
            f"A heading must be /** or name a node in {namespace}: {', '.join(NODES)}"
        )
    return values, warnings


def _specificity(heading: str, namespace: str, name: str) -> int:
    """Returns how specifically a heading names this node, or 0 if it does not."""
    heading, whole_name = "/" + heading.removeprefix("/"), f"{namespace.rstrip('/')}/{name}"
    if heading == whole_name:
        return _BY_WHOLE_NAME
    pattern = re.escape(heading).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
    if heading == f"/{name}" or re.fullmatch(pattern, whole_name):
        return _ANY_NODE if heading.endswith("*") else _BY_NAME
    return 0


def _entries(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
    """Returns a mapping's keys and values in their order, and nothing for any other node."""
    return [(str(key.value), value) for key, value in node.value] if isinstance(node, yaml.MappingNode) else []


def _sections(node: yaml.Node, heading: str) -> Iterator[tuple[str, dict[str, yaml.Node]]]:
    """Yields each section's heading and values. Nested headings are joined with slashes."""
    for key, value in _entries(node):
        if key.startswith(_PARAMETERS_KEY):
            yield heading, dict(_values(value, ""))
        else:
            yield from _sections(value, f"{heading.rstrip('/')}/{key.removeprefix('/')}" if heading else key)


def _values(node: yaml.Node, prefix: str) -> Iterator[tuple[str, yaml.Node]]:
    """Yields each parameter's name and value. Nested names are joined with dots."""
    for key, value in _entries(node):
        if isinstance(value, yaml.MappingNode):
            yield from _values(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _mapping(values: dict[str, yaml.Node]) -> yaml.Node:
    keys = (yaml.ScalarNode("tag:yaml.org,2002:str", key) for key in values)
    return yaml.MappingNode("tag:yaml.org,2002:map", list(zip(keys, values.values(), strict=True)))
