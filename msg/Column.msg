# A list of values. Value i is `texts[i]` if `types[i]` is TEXT, and otherwise `numbers[i]`.

uint8 NUMBER=0
uint8 INTEGER=1
uint8 BOOLEAN=2
uint8 TEXT=3
uint8 UNDEFINED=4
uint8 ABSENT=5  # This row has no such column.

string name
uint8[] types
float64[] numbers
string[] texts  # Empty if no value is text.
