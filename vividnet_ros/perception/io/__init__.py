"""Gets camera frames into perception as BGR pictures, with no need of ROS.

Start with `sources`, which opens pictures, folders and webcams, videos through `video` and `hdr`, and bags through
`bags`, `bag_files` and `bag_scan`. `images` decodes image messages, and `picture_header` limits a picture's size.
`throttle` limits a camera's rate, `odd_frames` tells one odd frame from a real jump, and `frame_buffer` keeps recent
frames to show to the operator.

`depth_images` and `rvl` decode depth, `depth_pairing` finds each frame's own by its stamp, and `bag_depth` does both
for a bag. `topic_names` has ROS's conventions for a camera's topics.
"""
