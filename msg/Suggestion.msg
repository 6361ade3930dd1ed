# A likely answer to a question. To give it, send its text, with the operator's word in place of any "...".

string text
uint8 remedy         # As in OracleAnswer.
float64 probability  # By the decision matrix. 0 for IGNORE, which that does not rank.
string symbol        # Empty where the operator must give it.
string attribute

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
