"""Draws scenes as pictures.

Start at `render`, which draws an observation from its primitives alone, and makes an instance's pixel mask. `annotate`
draws outlines and names over a camera's picture.
"""
