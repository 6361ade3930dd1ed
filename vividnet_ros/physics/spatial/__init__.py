"""Simulates solids in space, on MuJoCo.

`rigid_bodies` turns a scene's objects into bodies, `mjcf` writes those as a MuJoCo model, and `world` loads that.
`settling` removes the errors of measurement, and finds what a standing stack shows of its masses. `schedule` turns a
planner's actions into timed events, and `stepping` runs them. Only `extra`, `rigid_bodies` and `mjcf` can be imported
without MuJoCo.
"""
