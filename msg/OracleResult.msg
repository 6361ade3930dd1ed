# What an answer taught, or why it taught nothing. Decisions that the robot made alone are announced here too.

uint64 answer_id
uint64 question_id
bool success
uint8 status   # See Status.
string message
uint8 remedy   # As in OracleAnswer, and 0 where nothing changed.
string symbol
string attribute
uint64 lesson  # The number to undo it by, or 0.
bool alone     # No operator answered.
uint64 knowledge_revision

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
