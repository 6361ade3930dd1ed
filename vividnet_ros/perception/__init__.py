"""Turns camera frames into observations of tracked objects.

Start with `perceiver`, which runs the steps for each frame. `io/` supplies the pictures, `camera/` maps their pixels to
the work surface, `segmenting/` finds the primitives, and `tracking/` follows them. `episode` holds one camera's
trackers, and assembles each observation.
"""
