"""All five parts wired in one process, with no ROS."""
