# Where a request starts. The default is the newest perceived observation.

uint8 LATEST=0
uint8 PERCEIVED=1    # The whole main time-line.
uint8 ALL=2          # Every time-line.
uint8 OBSERVATION=3  # The observation whose id is `number`.
uint8 TIMELINE=4     # The time-line whose id is `number`.
uint8 NOTHING=5      # An empty scene. For `fabricate` only.

uint8 kind
uint64 number
string source                       # One camera's topic, or empty for any.
builtin_interfaces/Duration max_age  # The greatest age of LATEST that will do, or 0 for any.
