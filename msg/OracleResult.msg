# What an answer taught, or why it taught nothing.

uint64 answer_id
uint64 question_id
bool success
uint8 status   # See Status.
string message
uint8 remedy   # As in OracleAnswer, and 0 where nothing changed.
string symbol
uint64 knowledge_revision

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
