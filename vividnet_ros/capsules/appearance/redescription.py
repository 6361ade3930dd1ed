"""Makes a lesson's looks again from its crops, so that lessons outlive the model that first described them."""

import base64
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from vividnet_ros.capsules.appearance.crops import Crop
from vividnet_ros.capsules.appearance.look import decoded, key_of
from vividnet_ros.capsules.knowledge.lessons import Entry, FurtherViews, Knowledge, Lesson
from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.model import Instance

if TYPE_CHECKING:
    from vividnet_ros.capsules.appearance.models.describer import Describer


def described_again(knowledge: Knowledge, describer: "Describer", renewed: dict[str, str]) -> Knowledge:
    """Returns the knowledge with the describer's own looks, or the very same object if it has no others.

    `renewed` maps earlier looks to their new ones, and gains those that are made here.
    """
    stale = {
        leaf.look: text
        for lesson in knowledge.lessons
        for item in (*lesson.parts, *lesson.views)
        for leaf in item.leaves()
        if leaf.look and decoded(leaf.look).tag != describer.tag and (text := lesson.crops.get(key_of(leaf.look)))
    }
    crops = {}
    for look in stale.keys() - renewed.keys():
        # A view whose crop is damaged keeps its look, and matches nothing.
        with suppress(VividNetError):
            crops[look] = Crop.from_webp(base64.b64decode(stale[look]))
    sizes = [decoded(look).size for look in crops]
    renewed.update(zip(crops, describer.looks(list(crops.values()), sizes), strict=True))
    if not (keys := {key_of(look): key_of(renewed[look]) for look in stale if look in renewed}):
        return knowledge

    def instance(item: Instance) -> Instance:
        return replace(item, look=renewed.get(item.look, item.look), parts=tuple(map(instance, item.parts)))

    def entry(old: Entry) -> Entry:
        if not isinstance(old, Lesson | FurtherViews):
            return old
        new = replace(
            old, views=tuple(map(instance, old.views)), crops={keys.get(k, k): crop for k, crop in old.crops.items()}
        )
        return replace(new, parts=tuple(map(instance, new.parts))) if isinstance(new, Lesson) else new

    return Knowledge(tuple(map(entry, knowledge.entries)))
