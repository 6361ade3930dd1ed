# One activated capsule: an object, or a part of one.
# Lengths are in the observation's unit, angles in radians, and rates per second.
# Scenes are planar for now: z, roll and pitch are 0.

uint8 MEASURED=0  # Seen in this frame.
uint8 COASTED=1   # Carried on from earlier frames.
uint8 FILLED=2    # Not seen, but placed by its parent.
uint8 IMAGINED=3  # Predicted or fabricated.

uint64 track      # Unique across cameras and restarts, and below 2^53.
int32 parent -1   # The parent's index in the same list, which is lower than this one's, or -1.
string symbol
uint64 symbol_id  # Stays the same if the symbol is renamed.
string label      # The name that a query gave it, if any.
float64 p         # Activation, 0 to 1.
float64 visible   # The share of it that is in sight, 0 to 1.
uint8 sighting
builtin_interfaces/Time last_seen

geometry_msgs/Pose pose     # A primitive's centroid, or the centre of a taught object's box.
float64 angle               # The heading of `pose`, counting on past a full turn as the object spins.
geometry_msgs/Vector3 size  # Outer width and height along its own axes, and its depth above the surface, or 0.
geometry_msgs/Twist twist   # In the observation's axes, without the camera's own motion.

# Standard deviations along x, y and z, and then about them. 0 where unknown.
float64[6] pose_sigma
float64[6] twist_sigma
float64[3] size_sigma

float64[] outline  # A primitive's outer outline in the observation's frame: x, y, x, y, ...
uint32 symmetry 1  # Order of rotational symmetry, or 0 where every turn looks the same.
int32 layer        # A primitive lies over those of a lower layer.

# Such as red, green, blue and stroke, taught adjectives and verbs, and any physical properties.
# The two lists have the same length.
string[] attribute_names
float64[] attribute_values

# Why it was recognised.
uint64 route         # The lesson that taught its route, or 0 for a primitive.
float64 agreement    # How well it agrees with what its parent expected, 0 to 1.
string runner_up     # The best rival reading, if there was one.
float64 runner_up_p

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
