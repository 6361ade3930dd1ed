"""The perception node's subscriptions to a camera and to the topics that go with it.

Start with `camera_subscriber.py`, which receives the frames. `camera_inputs.py` adds each frame's pose, mask and belt
speed, using `tf_poses.py` for TF, and its depth from `depth_subscriber.py`. Topics are read through
`matching_subscription.py`, which adapts to the publisher.
"""
