"""Data types for motion, which memory, physics, queries and the ROS interface share.

Start at `trajectory`, which holds a prediction's result. `actions` holds what a planner does to the bodies during a
prediction, and `clip` holds watched motion in the form that physics fits and learns from.
"""
