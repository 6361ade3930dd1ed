# Something that the robot wants a name for. The `oracle/picture` service shows it.

uint64 id
string text
uint64[] tracks                # The parts concerned, as they were last seen.
string source                  # The camera and stamp of the frame that raised it.
builtin_interfaces/Time stamp
uint64 imagined_in             # The id of the predicted or fabricated observation that raised it, or 0.
Suggestion[] suggestions       # The likeliest first.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
