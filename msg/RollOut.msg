# A predicted future, packed. Parts move rigidly with their object.

int64[] stamps_ns  # One for each step.
uint64[] tracks    # The starting scene's whole objects, in its order.
string[] columns   # x, y, angle, vx, vy, spin. Later versions may add more after these.
float64[] states   # Row-major: [step][track][column].

# 0 unless it was stored. Step i then has the id first_id + i.
uint64 first_id
uint64 timeline
uint64 episode

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
