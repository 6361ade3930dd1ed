"""Cuts a depth image into objects by geometry, with no network.

Start at `depth_segmenter`. `surfels` gives points and normals, `patches` grows flat patches on them, and `grouping`
joins the patches into objects.
"""
