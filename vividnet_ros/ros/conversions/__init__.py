"""Conversions to and from messages, in pairs. Only here do values become native ROS types."""
