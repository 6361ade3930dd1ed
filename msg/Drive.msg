# A body that follows a given path, and that nothing deflects, such as the robot's pusher.
# It moves in a straight line and turns the short way to each pose, and stops at the last.

uint64 track
builtin_interfaces/Duration[] times  # After the starting scene, in order.
geometry_msgs/Pose[] poses           # One for each time.
