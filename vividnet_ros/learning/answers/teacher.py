"""Turns an answer into a lesson, and keeps the lessons on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vividnet_ros.capsules.appearance.crops import RecentCrops
from vividnet_ros.capsules.appearance.histories import LookHistories
from vividnet_ros.capsules.appearance.look import decoded
from vividnet_ros.capsules.knowledge import knowledge_codec
from vividnet_ros.capsules.knowledge.lessons import MAX_LOOKS, MAX_PARTS, FurtherViews, Lesson, Remedy
from vividnet_ros.capsules.primitive.plugins import installed, leaf_id, specimens_of
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.expressions import names
from vividnet_ros.files import replace_file, version_of
from vividnet_ros.learning.answers.answer_parser import Answer, parse_answer
from vividnet_ros.learning.answers.claims import claim_in
from vividnet_ros.learning.answers.mask_selection import selected
from vividnet_ros.learning.answers.remedies import remedy_for
from vividnet_ros.learning.answers.track_views import further_views
from vividnet_ros.learning.editing import edits
from vividnet_ros.learning.questions.appearance import Appearance
from vividnet_ros.learning.questions.question import Learnt, Question, describe, with_article
from vividnet_ros.learning.questions.situation import situation
from vividnet_ros.scene.checks import check_instance
from vividnet_ros.scene.fixtures import without_fixtures
from vividnet_ros.scene.flattening import outermost
from vividnet_ros.scene.model import NEAR_ARM, Instance, Observation
from vividnet_ros.scene.planar.box_selection import centred_in, enclosed_by
from vividnet_ros.scene.planar.similarity import in_picture_pixels, to_picture
from vividnet_ros.scene.properties import PROPERTIES


class Teacher:
    """Owns a state folder's knowledge, and the `network` built from it. Each change is saved at once.

    A lesson takes the crops of its looks from `crops`, which perception's results must be added to. `histories` has
    the clear views of recent tracks.
    """

    def __init__(self, state: Path) -> None:
        self._path = state / "knowledge.json"
        self._file_version: tuple[int, ...] | None = None
        self._ignored: tuple[list[Lesson], list[Appearance]] = [], []
        self.network, self.crops, self.histories = CapsuleNetwork(), RecentCrops(), LookHistories()
        self.refresh()

    def refresh(self) -> None:
        """Reads the lessons, if the file has changed since they were last read."""
        if self._path.exists() and (version := version_of(self._path)) != self._file_version:
            self.network = CapsuleNetwork(
                knowledge_codec.from_json(self._path.read_bytes(), str(self._path)), self.network
            )
            self._file_version = version

    def ignores(self, parts: Sequence[Instance]) -> bool:
        """Returns whether the operator has said to ignore parts like these."""
        lessons = [lesson for lesson in self.network.knowledge.lessons if lesson.remedy is Remedy.IGNORE]
        if lessons != self._ignored[0]:
            self._ignored = lessons, [Appearance(lesson.parts) for lesson in lessons]
        return any(parts in appearance for appearance in self._ignored[1])

    def teach(self, parts: Sequence[Instance], answer: Answer, sightings: Sequence[Instance] = ()) -> Learnt:
        """Learns what the answer says of these parts. `sightings` are earlier views, if the parts are one primitive."""
        lesson = self.lesson(parts, answer)
        return self.learn(lesson, sightings) if isinstance(lesson, Lesson) else lesson

    def lesson(self, parts: Sequence[Instance], answer: Answer, question: Question | None = None) -> Lesson | Learnt:
        """Returns the lesson that the answer amounts to, without learning it, or a `Learnt` if it holds nothing new."""
        meaning, network = parse_answer(answer), self.network
        if not parts:
            raise VividNetError("there is no object there to learn about")
        knowledge_codec.check_unmixed(leaves := [leaf for part in parts for leaf in part.leaves()])
        # A solid that could not be read back would make the whole file unreadable.
        for leaf in (leaf for leaf in leaves if leaf.solid):
            check_instance(leaf)
        for leaf in (leaf for leaf in leaves if leaf.look):
            decoded(leaf.look)
        roots = network.parse_again(parts)
        _check_count(roots)
        found = question.situation if question else situation(network, roots)
        if not meaning.ignore:
            lesson = remedy_for(claim_in(meaning, roots, found, network), roots, network)
        elif self.ignores(roots):
            lesson = Learnt(Remedy.NONE, "", "I already ignore this.")
        else:
            lesson = Lesson(network.knowledge.revision + 1, Remedy.IGNORE, "", 0, "", roots)
        if isinstance(lesson, Learnt):
            return lesson
        _check_count(lesson.parts)
        if answer.remedy not in (None, lesson.remedy):
            subject = lesson.attribute or lesson.symbol
            raise VividNetError(f"by what is known of {subject!r}, the remedy must be {lesson.remedy.value}")
        text = answer.text or " ".join(filter(None, (lesson.attribute, lesson.symbol)))
        measured = {leaf.centre: leaf.p for leaf in leaves if 0 < leaf.p <= 1}
        lesson = replace(lesson, parts=_with_activations(lesson.parts, measured))
        return replace(lesson, text=text, features=found.features, question=question.id if question else 0)

    def learn(self, lesson: Lesson, sightings: Sequence[Instance] = ()) -> Learnt:
        """Adds the lesson to the knowledge and saves it. Refuses an attribute that makes no visible difference."""
        if lesson.denies and lesson.is_of_a_look:
            # A correction holds for every side that the track has shown.
            lesson = replace(lesson, views=tuple(self.histories.others_of(lesson.parts[0])[-MAX_LOOKS:]))
        lesson, plain = (
            replace(lesson, crops=self.crops.as_text((*lesson.parts, *lesson.views))),
            not lesson.parts[0].parts,
        )
        if (
            lesson.remedy in (Remedy.NEW_CAPSULE, Remedy.NEW_ROUTE)
            and plain
            and not (lesson.attribute or lesson.is_of_a_look)
        ):
            lesson = replace(lesson, views=further_views(lesson.parts[0], sightings) if sightings else ())
        before = self.network
        network = CapsuleNetwork(before.knowledge.including(lesson), before)
        if lesson.attribute and lesson.degree != 0 and not _shows_attribute(network, lesson):
            name, symbol = lesson.attribute, lesson.symbol
            named = with_article(f"{name} {symbol}")
            raise VividNetError(
                f"this looks like the plain {symbol}, so I cannot tell what makes it {name}. Show me one that is not "
                f'and say "this {symbol} is not {name}", or say "call it {named}" if that is its name'
            )
        self._save(network)
        return Learnt(lesson.remedy, lesson.symbol, _reply(lesson, before, network), lesson.attribute, lesson.id)

    def edit(self, change: edits.EditRequest) -> str:
        """Applies and saves an edit, and returns what it did, in words."""
        if not (entries := edits.entries_for(change, self.network)):
            return "That holds nothing new."
        self._save(CapsuleNetwork(self.network.knowledge.including(*entries), self.network))
        return edits.summary(entries[-1], self.network.knowledge)

    def keep_views(self, views: Mapping[int, Sequence[Instance]]) -> None:
        """Adds further views to lessons about looks, by each lesson's id, and saves them."""
        numbered = enumerate(views.items(), self.network.knowledge.revision + 1)
        entries = (FurtherViews(n, lesson, tuple(more), self.crops.as_text(more)) for n, (lesson, more) in numbered)
        if views:
            self._save(CapsuleNetwork(self.network.knowledge.including(*entries), self.network))

    def adopt(self, network: CapsuleNetwork) -> None:
        """Saves a network of the same lessons, whose looks were made again for another model."""
        if network is not self.network:
            self._save(network)

    def _save(self, network: CapsuleNetwork) -> None:
        """Writes the network's knowledge to disk, and then makes that network the current one."""
        plugged_in = {symbol for plugin in installed() for symbol in specimens_of(plugin)}
        if taken := sorted(plugged_in & network.capsules.keys() - self.network.capsules.keys()):
            raise VividNetError(f"{taken[0]!r} is a plug-in's symbol. Give the object a name of its own")
        content = knowledge_codec.to_json(network.knowledge).encode()
        if len(content) > knowledge_codec.MAX_BYTES:
            limit = f"the knowledge would be over the limit of {knowledge_codec.MAX_BYTES >> 20} MB"
            raise VividNetError(f"{limit}. An export, imported into a new state folder, is smaller", Status.OVER_LIMIT)
        replace_file(self._path, content)
        self.network, self._file_version = network, version_of(self._path)


def _with_activations(parts: Sequence[Instance], measured: Mapping[complex, float]) -> tuple[Instance, ...]:
    """Gives flat primitives the activations that were `measured` at their centres, which parsing again sets to 1.

    Inspection needs them, to know how well a good part fits its shape.
    """
    return tuple(
        replace(part, parts=_with_activations(part.parts, measured))
        if part.parts or part.solid
        else replace(part, p=measured.get(part.centre, part.p))
        for part in parts
    )


def parts_by_track(scene: Observation, tracks: Sequence[int]) -> tuple[Instance, ...]:
    """Returns the instances with these tracks in a caller's scene, or all its objects if no track is given.

    They are checked, converted to pixels, and stripped of labels and physical properties.
    """
    for item in scene.walk():
        check_instance(item)
    scene = in_picture_pixels(scene if tracks else without_fixtures(scene))

    def plain(item: Instance) -> Instance:
        attributes = {name: value for name, value in item.attributes.items() if name not in (*PROPERTIES, NEAR_ARM)}
        symbol_id = item.symbol_id if item.parts else leaf_id(item)
        return replace(item, symbol_id=symbol_id, label="", attributes=attributes, parts=tuple(map(plain, item.parts)))

    return tuple(
        map(plain, outermost([names.require(scene, track) for track in dict.fromkeys(tracks)]) or scene.objects)
    )


def parts_in_box(scene: Observation, box: Sequence[float] | None, marks: bool) -> tuple[Instance, ...]:
    """Returns a still's objects, or its marks, that are in the box (x0, y0, x1, y1), converted to pixels.

    The box is in the scene's unit, or in the camera picture's pixels if the scene has `picture_masks`.
    """
    parts = without_fixtures(scene).objects
    if marks and not (parts := tuple(leaf for leaf in scene.leaves() if leaf.is_mark)):
        raise VividNetError("no mark is read in that picture. Is a primitive trained for it?")
    if box is not None and scene.picture_masks is not None:
        parts = selected(parts, box, scene.picture_masks)
    elif box is not None:
        # A small box on a large object's centre points at that object.
        parts = enclosed_by(parts, box) or centred_in(parts, box)
    return tuple(map(to_picture(scene).instance, parts))


def _check_count(parts: Sequence[Instance]) -> None:
    if len(parts) > MAX_PARTS:
        advice = "Choose fewer, or teach its pieces first"
        raise VividNetError(
            f"{len(parts)} parts are over the limit of {MAX_PARTS} for one object. {advice}", Status.OVER_LIMIT
        )


def _shows_attribute(network: CapsuleNetwork, lesson: Lesson) -> bool:
    """Returns whether the lesson's own example is now read as having its attribute."""
    found = (item for root in network.parse_again(lesson.parts) for item in root.walk())
    return any(item.symbol_id == lesson.symbol_id and item.attributes.get(lesson.attribute) for item in found)


def _reply(lesson: Lesson, before: CapsuleNetwork, after: CapsuleNetwork) -> str:
    """Returns the sentences that tell the operator what was learnt."""
    symbol, sort = f'"{lesson.symbol}"', f'the {"verb" if lesson.verb else "adjective"} "{lesson.attribute}"'
    sentences = {
        Remedy.NEW_CAPSULE: f"I learnt the new symbol {symbol}, from {describe(lesson.parts)}.",
        Remedy.NEW_ROUTE: f"I learnt another form of {symbol}, from {describe(lesson.parts)}.",
        Remedy.NEW_ATTRIBUTE: f"I learnt {sort} of {symbol}.",
        Remedy.MORE_DATA: f"I learnt more about {sort} of {symbol}.",
        Remedy.IGNORE: "I will not ask about this again.",
    }
    said = [sentences.get(lesson.remedy, "")]
    if lesson.is_of_a_look and not lesson.crops:
        said.append("Its photo is no longer held, so a later model cannot describe it again.")
    if lesson.views and not lesson.is_of_a_look:
        said.append(f"It also looked otherwise on its way, so I kept {len(lesson.views) + 1} views of it.")
    if lesson.remedy is Remedy.NEW_CAPSULE and lesson.attribute:
        said.append(f"This one has {sort}.")
    if lesson.symbol and len(lesson.parts) == 1 and lesson.parts[0].parts:
        said.append(f'It is still "{lesson.parts[0].symbol}" too. If that is wrong, undo this and begin with "no".')
    if lesson.denies:
        said.append(f'I learnt that this is not "{before.by_id[lesson.denies].symbol}".')
        said += ["That was the only example, so the symbol is gone."] * (lesson.denies not in after.by_id)
    return " ".join(filter(None, said))
