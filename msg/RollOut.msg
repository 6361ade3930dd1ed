# Predicted futures, packed.

uint32 candidates 1
int64[] stamps_ns  # One for each step.
# The starting scene's whole objects, in its order, and then any parts that move on joints.
# Other parts move rigidly with their object.
uint64[] tracks
# x, y, angle, vx, vy, spin, and with an uncertainty position_sigma, velocity_sigma, angle_sigma.
# Nine times in ten an object is within 2.146 position_sigma of its place. Later versions may add columns.
string[] columns
float64[] states   # Row-major: [candidate][step][track][column].
Contacts contacts

# 0 unless it was stored. Step i then has the id first_id + i.
uint64 first_id
uint64 timeline
uint64 episode

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
