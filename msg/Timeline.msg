# One time-line in memory. Ids are 0 where there is none.

uint64 number       # 1 is the main one.
uint8 kind          # As in Observation.
uint64 parent       # The time-line that it forks from,
uint64 forked_from  # and the observation there.
uint64 first_id
uint64 last_id
builtin_interfaces/Time first_stamp
builtin_interfaces/Time last_stamp
uint64 merged_into  # The perceived observation that agreed with its end.
uint64 diverged_at  # The first perceived observation that disagreed with it.
builtin_interfaces/Duration[<=1] expires_in  # Empty where it is kept.

diagnostic_msgs/KeyValue[] extras  # For what later versions add. Ignore keys that you do not know.
