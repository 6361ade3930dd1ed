# Reality has disagreed with a stored prediction. There is one for each object that did, at the first such frame.

std_msgs/Header header  # The frame's stamp.
string source           # Its camera's topic.
uint64 observation_id   # Its id in memory.
uint64 timeline         # The prediction's.
bool supposed           # That rests on a fabrication or an action, which may never have happened.

uint64 track
string symbol
bool missing  # Its place is in plain view, and it is not there. `seen`, `distance` and `turn` are then 0.
# Of the object's primitive that is furthest off.
geometry_msgs/Pose expected
geometry_msgs/Pose seen
float64 distance
float64 turn  # Radians.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
