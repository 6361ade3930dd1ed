# An operator's answer. The reply comes on `oracle/results`.

uint8 FROM_TEXT=0        # Choose the remedy from the answer.
uint8 NEW_ROUTE=1        # Another form of a known symbol.
uint8 NEW_CAPSULE=2      # A new symbol.
uint8 MORE_DATA=3        # An example of an attribute that the symbol has.
uint8 NEW_ATTRIBUTE=4    # A new adjective or verb.
uint8 IGNORE=5           # Do not ask about this again.
uint8 COUNTER_EXAMPLE=6  # This is not the symbol.

uint64 question_id
string text  # Such as "this is a ship".

# The rest is optional.
uint64 id            # Of your choosing. The reply repeats it.
uint64[] tracks      # The parts that the answer is about, in place of a question's.
Observation[<=1] scene  # A remembered or imagined scene to take them from. With no tracks, all of it is meant.
uint8 remedy         # An answer that would need another one is refused.
string symbol        # With this or `attribute`, `text` is not read.
string attribute
bool verb            # A new attribute is a verb, whatever it looks like.
float64 degree -1.0  # How much of the attribute this has, from 0 to 1, or -1 to grade it by the examples.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
