"""The solid primitive capsules, which read an object's points as a box, a cylinder, a sphere or a hull.

Start at `solid_selection`, which runs the `encoders` and keeps the solid that has the best `agreement`. `hidden_sides`
and `support` settle what the camera could not see. The decoders are in `scene/spatial/shapes.py`.
"""
