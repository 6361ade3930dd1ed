# A planner's candidate actions, packed. Each candidate is rolled out on its own.
# A row is one force, impulse or waypoint, and the four lists have an entry for each row.

uint8 FORCE=0     # A force and a torque at the centre of mass, throughout. Its time is 0.
uint8 IMPULSE=1   # An impulse and an angular impulse at the centre of mass, at its time.
uint8 WAYPOINT=2  # A pose that a driven body reaches at its time, as in Drive. Give a body's in order.

int32 EVERY_CANDIDATE=-1

uint32 count        # How many candidates there are. 0 means 1.
int32[] candidates  # The candidate that the row belongs to, from 0.
uint8[] acts
uint64[] tracks
float64[] times     # Seconds after the starting scene.

string[] columns ["x", "y", "angle"]  # Later versions may take more.
float64[] values                      # Row-major: [row][column].

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
