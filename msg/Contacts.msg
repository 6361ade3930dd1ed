# Each impact of a roll-out, and the beginning of each lasting contact, by candidate and then by time.

uint32[] candidates  # One for each contact.
int64[] stamps_ns    # One for each.
uint64[] tracks      # Two for each.
float64[] points     # Three for each: x, y, z.
float64[] speeds     # One for each: how fast the surfaces were closing.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
