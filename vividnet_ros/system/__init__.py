"""Runs perception, learning, memory, physics and queries together in one process, with no ROS.

Start with `vividnet`, whose `VividNet` class wires together the same objects that the nodes in `ros/` use. `state`
finds and locks the state folder, where knowledge, memory and the physics model are stored. `recorder` perceives and
stores the frames that `VividNet.watch` is given. `camera_setup` holds the camera's calibration and lens.
"""
