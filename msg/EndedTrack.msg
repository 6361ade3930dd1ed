# A track that will not be seen again.

uint8 GONE=0         # Its place is in plain view, and it is not there.
uint8 OUT_OF_VIEW=1  # It left the picture.
uint8 HIDDEN=2       # It stayed under a cover for longer than tracks are kept.

uint64 track
uint8 reason
