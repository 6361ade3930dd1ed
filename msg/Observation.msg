# A scene graph at one instant. The open `scene` root is not listed.

uint8 PERCEIVED=0
uint8 PREDICTED=1
uint8 FABRICATED=2

std_msgs/Header header  # The camera frame's stamp. The frame id is the camera's, or in metres the work surface's.
uint8 kind
string source           # The camera's topic. With the stamp, it names a perceived observation.
uint64 sequence         # Counts from 0 in each episode.
string unit "px"        # "px" is the frame's own pixels, x right and y down. "m" is the work surface.
float64 resolution      # In metres, the length of a pixel of the picture that it was read from. Else 0.

# Memory gives these. They are 0 until then, as on the `observations` topic.
uint64 id
uint64 timeline
uint64 episode

# In pixels, this places the frame in the first frame of its episode. In metres it is the pose of the camera's
# optical frame over the work surface, and positions are on that surface already.
geometry_msgs/Pose camera
float64[] view             # The outline of what was in view: x, y, x, y, ... Empty if no camera saw it.
geometry_msgs/Polygon[] masked  # The outlines of what the robot's own body hid. Memory does not keep them.
uint64 knowledge_revision  # The knowledge that it was parsed with.
bool truncated             # The frame held more objects than perception takes.

Instance[] instances       # Parents come before their parts.
EndedTrack[] ended

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
