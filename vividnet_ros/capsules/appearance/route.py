"""An appearance route (8.2): the views of one object, any of which makes a primitive an instance of a symbol."""

from dataclasses import replace

from vividnet_ros.capsules.knowledge.lessons import Lesson
from vividnet_ros.capsules.semantic.solids.composite import like_its_part
from vividnet_ros.capsules.semantic.solids.route import SolidRoute
from vividnet_ros.scene.model import COLOURS, Instance
from vividnet_ros.scene.planar import geometry, polygons

# The fields that the composite takes from its primitive.
_SHARED_FIELDS = ("angle", "visible", "sighting", "last_seen_ns", "symmetry", "vx", "vy", "spin")


class AppearanceRoute:
    """The route of a lesson about one primitive that has a look. `views` has that primitive, and then further views."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.views = lesson, (*lesson.parts, *lesson.views)

    def instance(self, leaf: Instance, p: float) -> Instance:
        """Returns the composite that has this primitive as its only part."""
        item = Instance(
            self.lesson.symbol, self.lesson.symbol_id, p=p, attributes=dict(zip(COLOURS, leaf.colour, strict=True)),
            parts=(replace(leaf, agreement=p),), route=self.lesson.id, **{n: getattr(leaf, n) for n in _SHARED_FIELDS},
        )  # fmt: skip
        if leaf.solid:
            return like_its_part(item)
        centre, width, height = geometry.box([leaf], leaf.angle)
        return replace(item, x=centre.real, y=centre.imag, width=width, height=height)

    def drawn(self) -> Instance:
        """Returns the composite as it was taught, at the origin and at rest, in picture pixels."""
        if self.lesson.is_of_solids:
            return SolidRoute(self.lesson, self.lesson.parts).drawn()
        item = self.instance(replace(self.views[0], visible=1.0), 1.0)
        return item.moved(0j, -item.angle).moving(0, 0)


def is_known_by_look(item: Instance) -> bool:
    """Returns whether the instance is a composite of one primitive that has a look."""
    return len(item.parts) == 1 and bool(item.parts[0].look)


def as_part(item: Instance) -> Instance:
    """Returns a composite that is known by its look as a parent's route compares it.

    Its outline changes as it turns, so only its place, its area and its colour count.
    """
    if item.solid:
        return item
    (leaf,) = item.parts
    side = abs(polygons.area(geometry.outline(leaf))) ** 0.5
    return replace(item, x=leaf.x, y=leaf.y, width=side, height=side, symmetry=0)
