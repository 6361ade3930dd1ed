# A small photo of a track, which perception sends to memory.
# Not public: it passes between our own nodes, and may change.

uint64 track
bool last  # Whether it is from the latest clear sighting, and not from the first.
sensor_msgs/CompressedImage picture  # JPEG, with the frame's stamp.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
