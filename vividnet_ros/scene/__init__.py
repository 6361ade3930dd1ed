"""The data types for scenes, which every other package uses, with their geometry and drawing.

Start with `model`, which defines `Observation` and `Instance`. `codec`, `flattening` and `columns` convert them to
JSON, flat lists and arrays, and `checks` validates them. `fixtures`, `marks`, `properties` and `vocabulary` each cover
one aspect of a scene, and `spelling` compares names. `planar/` has shapes and geometry, `drawing/` the renderer, and
`motion/` actions and trajectories.
"""
