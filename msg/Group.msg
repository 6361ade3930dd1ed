# The rows of a replay that share a key.

Column key        # One value for each GROUP BY expression.
uint32[] rows     # Indices into the reply's columns.
uint32[] follows  # Indices of the groups that this one came straight after.
uint32[] times    # How often it followed each of those.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
