"""Stores scenes of solids as if they had been seen, and predicts from them."""

from dataclasses import replace

import numpy as np

from helpers.depth_camera import scene_of
from vividnet_ros import Remove, VividNet
from vividnet_ros.memory.store import Store

FRAME_NS = 10**9 // 30


def filmed(scenes, first=0):
    return [replace(scene, source="eye", sequence=n, stamp_ns=n * FRAME_NS) for n, scene in enumerate(scenes, first)]


def having_seen(state, *scenes):
    """Returns a system that remembers these scenes, or lists of solids, as frames of one episode."""
    state.mkdir(exist_ok=True)
    store = Store(state)
    for scene in filmed(scene if hasattr(scene, "objects") else scene_of(scene) for scene in scenes):
        store.record(scene)
    store.reserve_tracks(100)
    store.close()
    return VividNet(state)


def travel(trajectory, candidate=0):
    """Returns how far each track's centre has moved by the end."""
    first = [item.solid.position for item in trajectory.start.objects]
    distances = np.linalg.norm(trajectory.solids[candidate, -1, :, :3] - first, axis=1)
    return dict(zip(trajectory.tracks, distances.tolist(), strict=True))


def movers(trajectory, candidate=0):
    return {track for track, distance in travel(trajectory, candidate).items() if distance > 0.01}


def falling_without(system, track):
    return movers(system.predict(1.0, origin=system.fabricate(Remove(track), origin="latest"), step=1.0))


def last(system, changes, clauses="", seconds=1.0):
    """Returns the objects at the end of a prediction from a fabrication, and its result."""
    result = system.query(f"PREDICT FROM (FABRICATE {changes}) FOR {seconds}s STEP {seconds}s {clauses}")
    return result.observations[-1].objects, result
