# All that has been taught. Each node builds its own capsule network from it.

uint64 revision
string json  # The content of knowledge.json, which states its own format.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
