"""What a depth camera adds to a frame: the work surface, the camera's motion over it, and objects' heights.

Start at `surface`, which finds the table and follows it.
"""
