"""Geometry of solids. A point in space is a row of x, y and z.

Start at `shapes`, which has each solid's signed distance field. `footprint` fills an instance's planar fields.
"""
