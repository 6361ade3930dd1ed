"""Predicts the future of a scene for a planner's candidate actions (7.2).

Start with `predictor.py`, which checks a request and hands it to a `Simulator` (`simulator.py`). For solids that is
`mujoco_simulator.py`, with `solid_states.py`. For a flat scene, `planar_simulator.py` runs the engine in
`physics/planar`. It uses `prediction_scene.py` to turn objects into bodies and back, `actions.py` and `pushes.py`
to apply the actions, `stop_condition.py` for UNTIL, and `ensemble.py` for uncertainty. `output_times.py` chooses the
listed steps, and `hidden_tracks.py` predicts hidden objects for the tracker.
"""
