"""Gets camera frames into perception as BGR pictures, with no need of ROS.

Start with `sources`, which opens pictures, folders and webcams, videos through `video` and `hdr`, and bags through
`bags`, `bag_files` and `bag_scan`. `images` decodes image messages, and `picture_header` limits a picture's size.
`throttle` limits a camera's rate, `odd_frames` tells one odd frame from a real jump, and `frame_buffer` keeps recent
frames to show to the operator.
"""
