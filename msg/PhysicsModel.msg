# All that has been learnt or stated of this world's laws. Each node that needs it runs its own copy.

uint64 revision
string json  # The content of physics.json, which states its own format.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
