"""Tests the summary of how a whole object behaves."""

from helpers.learnt_models import episodes, learnt
from helpers.pictures import shape
from support.worlds import WORLDS

from vividnet_ros import Instance, Observation
from vividnet_ros.physics.model.object_summary import summary_of
from vividnet_ros.physics.model.physics_model import PhysicsModel


def texts(root, scene, model):
    return {fact.name: (fact.text, fact.basis) for fact in summary_of(root, scene, model).facts}


def test_learnt_walls_hinges_and_rails_are_told_from_loose_bodies():
    scene, model = episodes(WORLDS["door"], 1, frames=2)[0][0], learnt("door")
    movements = {texts(item, scene, model)["Movement"] for item in scene.objects}
    expected = ("fixed in place", "turns about a fixed point", "slides along a fixed line", "free to move")
    assert movements == {(text, "learnt") for text in expected}
    disc = next(item for item in scene.objects if item.symbol == "circle")
    assert texts(disc, scene, model)["Left alone"][0].startswith("each second it loses 26% of its speed")
    assert int(summary_of(disc, scene, model).subject) in [kind.id for kind in model.kinds]


def test_an_object_whose_parts_are_fastened_to_each_other_is_free_to_move():
    fin = shape("triangle", 30, 0, 20, track=2, static=1, holder=1)
    ship = Instance("ship", 1000, 3, parts=(shape("square", track=1), fin), attributes={"mass": 4})
    summary = summary_of(ship, Observation((ship,)), PhysicsModel())
    assert (summary.facts[0].text, summary.fixed, summary.subject) == ("free to move", False, "ship")
    assert texts(ship, Observation((ship,)), PhysicsModel())["Mass"] == ("4", "stated")
