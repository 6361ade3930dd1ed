# An operator's answer. The reply comes on `oracle/results`.

uint8 FROM_TEXT=0      # Choose the remedy from the answer.
uint8 NEW_ROUTE=1      # Another form of a known symbol.
uint8 NEW_CAPSULE=2    # A new symbol.
uint8 MORE_DATA=3      # An example of a known attribute. This version refuses it.
uint8 NEW_ATTRIBUTE=4  # A new attribute. This version refuses it.
uint8 IGNORE=5         # Do not ask about this again.

uint64 question_id
string text       # Such as "this is a ship".

# The rest is optional.
uint64 id         # Of your choosing. The reply repeats it.
uint64[] tracks   # The parts that the answer is about, in place of a question's.
uint8 remedy
string symbol     # The name, in place of reading it from `text`.
string attribute  # For the two attribute remedies.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
