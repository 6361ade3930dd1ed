"""Draws the capsule graph as an SVG picture (figure 5.10), with a card for each symbol."""

from base64 import b64encode
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from vividnet_ros.capsules.semantic.network import CapsuleNetwork, generations
from vividnet_ros.capsules.semantic.solids.route import TO_PICTURE
from vividnet_ros.scene.drawing.render import back_to_front, draw
from vividnet_ros.scene.model import METRES, Instance, Observation
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import BLOB, SHAPES
from vividnet_ros.scene.solid import HULL, SOLID_SHAPES, Solid
from vividnet_ros.scene.spatial.footprint import with_solid

# The size of a card in pixels, which holds a drawing and two lines of text.
_WIDTH, _HEIGHT = 150, 134
# The pixels between cards in a row, and between rows. Rows need more, to show the graph's edges.
_GAP, _ROW_GAP = 24, 60
# The maximum height of a symbol's drawing in pixels, which leaves room for the text below it.
_DRAWING_HEIGHT = 76
# A level with more cards than this wraps onto further rows, to keep the picture about a screen wide.
_MAX_COLUMNS = 10
# The number of letters that fit across a card. Longer texts get a smaller font.
_LETTERS = 18
# The side of a solid primitive's specimen, in metres. Any would do, since a drawing is scaled to its card.
_SPECIMEN_SIDE = 0.05
# The vertices of the hull's specimen: a lopsided lump that is like none of the other solids.
_LUMP = ((-0.5, -0.3, -0.5), (0.4, -0.5, -0.5), (0.5, 0.4, -0.5), (-0.3, 0.5, -0.5), (0.2, -0.4, 0.2), (-0.2, 0.1, 0.5))


def levels(network: CapsuleNetwork) -> list[list[str]]:
    """Returns the symbols in topological levels, with each composite on a later level than its parts."""
    graph = network.graph.copy()
    graph.add_nodes_from(network.added_specimens if network.capsules else (*SHAPES, *network.added_specimens))
    return list(map(sorted, generations(graph)))


def chart(network: CapsuleNetwork) -> str:
    """Returns the SVG text of the graph, with composites above their parts."""
    rows = [
        level[start : start + _MAX_COLUMNS] for level in levels(network) for start in range(0, len(level), _MAX_COLUMNS)
    ]
    width, height = max(map(len, rows)) * (_WIDTH + _GAP) + _GAP, len(rows) * (_HEIGHT + _ROW_GAP) - _ROW_GAP + 2 * _GAP
    places = {
        symbol: complex(
            width / 2 + (column - (len(row) - 1) / 2) * (_WIDTH + _GAP), _GAP + level * (_HEIGHT + _ROW_GAP)
        )
        for level, row in enumerate(reversed(rows))
        for column, symbol in enumerate(row)
    }
    style = "font-family:sans-serif;text-anchor:middle;background:#fff"
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(width), height=str(height), style=style)
    for part, whole in network.graph.edges:
        ends = np.array([places[part], places[whole] + 1j * _HEIGHT])
        SubElement(svg, "polyline", points=_points(ends), stroke="#8a94a0")
    for symbol, top in places.items():
        card = SubElement(svg, "g", transform=f"translate({top.real:g},{top.imag:g})")
        size = {"x": str(-_WIDTH / 2), "width": str(_WIDTH), "height": str(_HEIGHT), "rx": "10"}
        SubElement(card, "rect", size, fill="#dfe3e8", stroke="#8a94a0")
        capsule = network.capsules.get(symbol)
        item, routes = specimen(network, symbol), len(capsule.all_routes) if capsule else 0
        (_draw_solid if item.solid else _draw)(card, item)
        notes = [*capsule.attribute_is_verb, *[f"{routes} routes"] * (routes > 1)] if capsule else []
        for text, y, points in ((symbol, _HEIGHT - 28, 15), (", ".join(notes), _HEIGHT - 11, 13)):
            font = {"y": str(y), "font-size": f"{points * min(1, _LETTERS / max(len(text), 1)):.1f}"}
            SubElement(card, "text", font).text = text
    return tostring(svg, encoding="unicode") + "\n"


def specimen(network: CapsuleNetwork, symbol: str) -> Instance:
    """Returns a typical instance of a taught symbol or a primitive, for drawing."""
    if symbol in network.capsules:
        return network.decode(symbol)
    taught = [leaf for lesson in network.knowledge.lessons for part in lesson.parts for leaf in part.leaves()]
    if (shape := symbol.lower()) in SOLID_SHAPES and any(s.solid and network.node_of(s) == symbol for s in taught):
        solid = Solid(shape, (0, 0, _SPECIMEN_SIDE / 2), (0, 0, 0, 1), (_SPECIMEN_SIDE, _SPECIMEN_SIDE, _SPECIMEN_SIDE))
        return TO_PICTURE.instance(with_solid(Instance(""), replace(solid, vertices=_LUMP * (shape == HULL))))
    if symbol not in SHAPES:
        # A lesson keeps its parts when their primitive is forgotten or uninstalled.
        return network.added_specimens.get(symbol) or next(
            leaf.moved(0j, -leaf.angle) for leaf in taught if leaf.symbol == symbol
        )
    item, turns = Instance(symbol, SHAPES[symbol].symbol_id), np.linspace(0, 2 * np.pi, 48, endpoint=False)
    wavy = (1 + 0.2 * np.sin(3 * turns) + 0.1 * np.cos(2 * turns)) * np.exp(1j * turns)
    return (
        BLOB.around(item, wavy) if symbol == BLOB.symbol else replace(item, height=0.9 if symbol == "triangle" else 1)
    )


def _draw(card: Element, item: Instance) -> None:
    centre, width, height = geometry.box([item])
    scale = _DRAWING_HEIGHT / max(width / 1.6, height)
    for leaf in back_to_front(Observation((item.moved((item.centre - centre) * scale + 50j, 0, scale),))):
        rims = geometry.rims(leaf)
        colour = "#" + bytes(round(255 * channel) for channel in leaf.colour).hex()
        SubElement(card, "path", {"fill-rule": "evenodd"}, d=" ".join(f"M{_points(rim)}Z" for rim in rims), fill=colour)


def _draw_solid(card: Element, item: Instance) -> None:
    """Puts a rendered picture on the card, since SVG has no way to let solids hide each other."""
    import cv2

    picture = next(draw([Observation((TO_PICTURE.inverse.instance(item),), unit=METRES)]))
    # Twice the card's resolution keeps it sharp on a dense screen.
    scale = 2 * _DRAWING_HEIGHT / len(picture)
    jpeg = cv2.imencode(".jpg", cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))[1]
    place = {"x": str(-_WIDTH / 2), "y": "12", "width": str(_WIDTH), "height": str(_DRAWING_HEIGHT)}
    SubElement(card, "image", place, href=f"data:image/jpeg;base64,{b64encode(jpeg.tobytes()).decode()}")


def _points(points: Array) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)
