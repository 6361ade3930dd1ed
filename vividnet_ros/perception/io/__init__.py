"""Gets camera frames into perception as BGR pictures, with no need of ROS.

Start with `sources`, which opens files, folders, videos and webcams, and ROS 2 bags through `bags`. `images` decodes
image messages, `throttle` limits a camera's rate, `odd_frames` tells one odd frame from a real jump, and
`frame_buffer` keeps recent frames to show to the operator.
"""
