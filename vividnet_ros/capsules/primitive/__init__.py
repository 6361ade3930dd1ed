"""The primitive capsules (4.3.1, 5.1), which find the circles, squares, triangles and blobs in a frame.

`frame_pyramid` shrinks the frame to the working picture of about 320×240, whose pixels are called working pixels.
`unet` segments that picture, and `regions` cuts the result into one region for each object. `outlines` snaps each
region's outline to the edges of the full-size frame. `shape_fitting` fits every shape to the outlines, `agreement`
scores the fits, and `primitive_selection` chooses among them. `hollows` deals with rings and other hollow shapes, and
`faces` with the separate faces of tall objects.

`plugins` is the interface for added primitives, `sdf_shape` implements it, and `plugin_readings` runs them.

Points are complex numbers, x + iy. Start with `detection.py`. `perception/segmenting/` calls these steps in order.
"""
