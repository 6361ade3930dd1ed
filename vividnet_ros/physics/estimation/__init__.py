"""Estimates the bodies' poses and velocities, and their uncertainty, from the last few frames.

Start at `state_estimator`, which supplies the state that a prediction starts from. It either updates the
`kalman_filter` or makes a new fit with `belief`. For a fit, `motion_windows` turns frames into the bodies' paths, and
`least_squares` fits roll-outs of the physics model to those paths. The `identification` package uses these last two
modules to fit the model's parameters as well.
"""
