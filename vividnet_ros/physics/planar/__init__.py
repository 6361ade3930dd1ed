"""A rigid-body simulator in the plane, compiled with Numba.

`body_batch` turns a scene's bodies into a `world`, with their `outlines` as a `hull`. `simulation` runs that world's
scenes through `batch_loop`, in a `workspace` for each thread. `stepping` takes one step, and combines `forces`,
collision detection (`contacts`), `impacts`, `resting_contacts` and `joints`. `networks/` holds the learnt parts. Start
with `world.py`, and then read `stepping.py`.

Points and vectors are complex numbers, and a heading is a complex number of length 1. Lengths are in the scene's unit,
times in seconds and angles in radians. The two bodies of any pair are called the sender and the receiver, as in the
thesis (6.1).
"""
