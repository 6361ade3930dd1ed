"""Conversions between the library's objects and ROS messages.

`to_x` builds a message and `from_x` reads one. Start with `scenes.py`, whose times, poses and observations the other
modules build on. `requests.py` and `results.py` cover the query services, and the rest one subject each.
"""
