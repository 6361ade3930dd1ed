"""The two speeds of the objects profile: a slow look describes what has changed, and tracks follow in between.

Start at `object_tracker` for colour alone, and at `solid_looks` for depth. Both hand their work to `slow_look`.
"""
