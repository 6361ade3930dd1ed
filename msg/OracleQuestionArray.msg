# All the questions that are open, oldest first.

OracleQuestion[] questions

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
