"""Draws scenes as pictures.

Start at `render`, which draws an observation from its primitives alone, and makes an instance's pixel mask. It hands a
scene of solids to `perspective`. `annotate` draws outlines and names over a camera's picture.
"""
