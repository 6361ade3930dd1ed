"""Plane geometry of instances. A point or vector is a complex number, x + iy.

Start at `polygons`, which works on plain arrays of corners. `shapes` gives each primitive its outline and signed
distance field in its own frame, and `geometry` places those in the scene and measures boxes and gaps. `similarity`
converts scenes between coordinate frames, and `visible_area` says which points a camera could see.
"""
