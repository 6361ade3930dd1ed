# One physical property, with the evidence for it.

string subject      # "world", a kind's number, or a symbol.
string description  # What that is, in words.
string name
float64 value
float64 sigma       # A learnt value's standard deviation, and else 0.
string basis        # "default", "learnt" or "stated".
string evidence     # In words.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
