"""Works out what a robot's other nodes are told of a scene, with no ROS. `ros/outputs/` publishes it.

`poses.py` has each object's pose and box, `frame_names.py` its TF frame's name, `collision_bodies.py` its shape for a
motion planner, and `collision_updates.py` what that planner must be sent.
"""
