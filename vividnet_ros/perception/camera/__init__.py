"""Camera geometry: how a frame's pixels map to metres on the work surface.

Start with `lens`, which has the camera model and its `Placement`. `charuco` and `corner_calibration` find a placement,
`calibration_file` stores it, and `lens_file` reads other tools' lenses. `pose_buffer` interpolates the poses of a
moving camera, and `transform_tree` holds a bag's TF. `rig` bundles all that is known about a frame, and `top_view`
redraws the frame as seen from above.
`parallax` and `ball_correction` correct for the height of objects. `camera_motion` follows a camera from the table's
texture alone.
"""
