# An object's centre has crossed a line or entered a region of the memory node's `zones`. It is sent once for each.

std_msgs/Header header  # When it crossed the line, between two frames, or the frame in which it was first in the region.
string source           # The camera's topic.
uint64 observation_id   # The frame's id in memory.

string zone
uint64 track
string symbol
geometry_msgs/Pose pose  # In the observation's unit.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
