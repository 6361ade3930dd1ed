# One edit of a fabricated scene.

uint8 ADD=0     # Adds a `symbol` with the given values, and the `label` if there is one.
uint8 SET=1     # Gives the target the values.
uint8 REMOVE=2  # Removes the target.
uint8 COPY=3    # Gives the target the source's look, and leaves its track, pose and motion.
uint8 STYLE=4   # Gives the target the source's colours and adjectives, and leaves its parts too.

uint8 operation
string symbol
string label

# An object is named by its track or, where that is 0, by a label or symbol.
uint64 target_track
string target_name
uint64 source_track
string source_name

# Such as x, width or mass. The two lists have the same length.
string[] names
float64[] values
