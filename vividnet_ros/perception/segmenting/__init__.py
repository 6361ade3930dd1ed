"""Cuts a frame into regions, and reads each region as a primitive.

Start with `segmenter`, the interface, and `unet_segmenter`, which implements it. Its `coarse_pass` runs `unet_encoder`
on the whole frame, with `surface_detection` and `arm_detection` to leave out the room and hands. In a video, `in_place`
follows what that found into the next frames, and `partial_reading` limits a new pass to what has changed.
`small_objects` reads small things again, in crops that `zoom_windows` chooses with the help of `spot_detection`.
Afterwards, the perceiver uses `fragment_merging` to rejoin the pieces of taught objects.
"""
