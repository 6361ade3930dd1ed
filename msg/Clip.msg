# A stretch of one episode, packed track by track.
# Not public: it passes between our own nodes, and may change.

Observation scene  # Each track's typical primitive. It has the last frame's id and the first one's sequence.
int64[] stamps_ns  # One for each frame.
string[] columns   # x, y, angle, size, noise, in the frame of the episode's first picture.
float64[] values   # Row-major: [frame][primitive][column]. NaN where unknown, and infinite noise where not measured.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
