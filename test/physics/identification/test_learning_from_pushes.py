"""Tests learning from a finger that pushes a plate, which never slides by itself."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.learnt_models import episodes, properties_of, record_episodes
from helpers.pictures import shape
from helpers.predictions import PREDICTOR, roll_out
from helpers.pushed_table import FEET, FRICTION, PLATE, carried_out, random_push, watched_pushes
from support.worlds import GREEN, MIDDLE, RED, WORLDS, cushions, part, thrown, tracked

from vividnet_ros import Instance, Push, TabletopBody, TabletopLaws
from vividnet_ros.memory.clips import clips
from vividnet_ros.physics.identification.joint_fitting import fit_joint
from vividnet_ros.physics.identification.kind_clustering import kinds_in
from vividnet_ros.physics.identification.learner import learn
from vividnet_ros.physics.identification.track_history import histories_in, with_evidence
from vividnet_ros.physics.model.physics_model import JointType, PhysicsModel
from vividnet_ros.physics.prediction.predictor import Predictor
from vividnet_ros.scene.model import Sighting
from vividnet_ros.scene.motion.clip import Clip


@pytest.fixture(scope="module", params=[False, True], ids=["seen finger", "declared pusher"])
def learnt(request, tmp_path_factory):
    """The model and the study from 432 frames, in which the plate jumps back after each of 12 pushes."""
    store = record_episodes(tmp_path_factory.mktemp("state"), [watched_pushes(12, request.param)])
    return learn(PhysicsModel(), clips(store), PREDICTOR.network)


def misses(model):
    """Returns the mean errors of imagined pushes, in pixels and in radians."""
    rng, predictor, found = np.random.default_rng(1), Predictor(model, PREDICTOR.network), []
    for push in (random_push(rng) for _ in range(12)):
        x, y, angle = roll_out([PLATE], 2, 2, predictor, forces=[push]).states[0, -1, 0, :3]
        plate, _ = carried_out(push)[-1]
        found.append((abs(complex(x, y) - plate.centre), abs(angle - plate.angle)))
    return np.mean(found, axis=0)


def test_the_study_reports_a_small_error_despite_the_jumps(learnt):
    _, study = learnt
    assert study.adopted
    assert study.new_error < 1.5 < study.old_error < 100


def test_the_finger_is_driven_and_the_plate_s_frictions_are_found(learnt):
    finger, plate = (properties_of(learnt[0], name) for name in ("circle", "square"))
    assert finger["driven"].value == 1
    assert "driven" not in plate
    assert plate["friction"].value == pytest.approx(FRICTION, abs=0.15)
    # The friction's greatest torque over its greatest force is the feet's distance from the centre. The ellipsoid that
    # fits best is a little flatter. Even pressure would give 29. The fit moves by 1 with the compiler's rounding.
    gyration = (PLATE.width**2 + PLATE.height**2) / 12
    arm = gyration * plate["spin_friction"].value / plate["table_friction"].value
    assert 0.55 < arm / abs(FEET[0]) < 1.1


def test_imagined_pushes_miss_by_far_less_than_with_the_defaults(learnt):
    assert (misses(learnt[0]) < 0.3 * misses(PhysicsModel())).all()


@pytest.mark.parametrize("symbol", ["circle", "square"])
def test_an_unknown_thing_on_that_table_also_stops_with_the_finger(learnt, symbol):
    thing, push = shape(symbol, width=60, colour=(0.9, 0.9, 0.1)), Push((-50, 0), (60, 0), 100, 10)
    future = roll_out([thing], 3, 3, Predictor(learnt[0], PREDICTOR.network), forces=[push])
    assert future.states[0, -1, 0, 0] == pytest.approx(100, abs=2)


@pytest.mark.parametrize("name", WORLDS)
def test_nothing_that_slides_or_collides_freely_is_taken_for_a_pusher(name):
    watched = [Clip.of(frames) for frames in episodes(WORLDS[name], 10, 90)]
    model = PhysicsModel().rearranged(kinds_in(PhysicsModel(), watched), ())
    histories = [history for clip in watched for history in histories_in(clip, model)]
    assert not any(kind.pushes for kind in with_evidence(model.kinds, histories))


def test_a_clip_is_cut_where_all_things_get_new_tracks(tmp_path):
    first, second = (episodes(WORLDS["pucks"], 1, 80, seed)[0] for seed in (0, 1))
    ghosts = tuple(replace(item, sighting=Sighting.COASTED) for item in first[39].objects)
    later = [
        replace(frame, objects=(*ghosts, *(replace(item, track=item.track + 50) for item in frame.objects)))
        for frame in second[40:]
    ]
    found = clips(record_episodes(tmp_path, [first[:40] + later]))
    assert [clip.measured.shape for clip in found] == [(40, len(first[0].objects)), (40, len(second[0].objects))]


def test_each_push_of_a_finger_that_stays_beside_a_composite_counts():
    # The finger dashes up, and then pushes three times on the seam between two parts, with a pause before each push.
    pushed = np.cumsum([0] * 8 + ([3] * 6 + [0] * 4) * 3)
    fingers = pushed - np.maximum(20 * (5 - np.arange(len(pushed))), 0)
    truths = [
        [shape("square", x, -20), shape("square", x, 20), shape("circle", finger - 40, 0, colour=(0, 0, 1))]
        for x, finger in zip(pushed, fingers, strict=True)
    ]
    frames = [
        replace(frame, objects=(Instance("bar", track=9, parts=frame.objects[:2]), frame.objects[2]))
        for frame in tracked(np.random.default_rng(0), truths, 1)
    ]
    model = PhysicsModel().rearranged(kinds_in(PhysicsModel(), [clip := Clip.of(frames)]), ())
    first, second, finger = histories_in(clip, model)
    assert (first.pushed, second.pushed) == ([], [])
    assert [speed for _, speed in finger.pushed] == pytest.approx([90] * 6, rel=0.1)


@pytest.mark.parametrize(("travel", "hold"), [(6, JointType.STATIC), (30, JointType.SLIDING)])
def test_a_wandering_seam_is_no_rail(travel, hold):
    assert fit_joint(np.linspace(0, travel, 40) + 0j, np.zeros(40), size=60, tolerance=1).hold is hold


def test_heavy_pucks_that_set_a_light_windmill_turning_are_no_pushers():
    def windmill(rng):
        bar = TabletopBody((part("square", GREEN, 220, 24, MIDDLE, rng.uniform(0, 3)),), pivot=MIDDLE, density=0.1)
        things = [*cushions(restitution=0.5), replace(bar, restitution=0.05)]
        for _ in range(3):
            thrown(rng, things, [part("circle", RED, 50)], restitution=0.5)
        return things, TabletopLaws(drag=0.3)

    watched = list(map(Clip.of, episodes(windmill, 30)))
    model = PhysicsModel().rearranged(kinds_in(PhysicsModel(), watched), ())
    histories = [history for clip in watched for history in histories_in(clip, model)]
    assert not any(kind.pushes for kind in with_evidence(model.kinds, histories))
