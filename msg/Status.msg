# The values of `status` in every reply.

uint8 OK=0
uint8 INVALID=1         # The request is malformed, or makes no sense.
uint8 UNKNOWN_OBJECT=2  # No such track, label, symbol, observation or question.
uint8 STALE=3           # Nothing was perceived recently enough.
uint8 OVER_LIMIT=4      # The request passes a stated limit.
uint8 BUSY=5            # Too many requests at once. Try again.
uint8 TIMED_OUT=6
uint8 NODE_MISSING=7    # A node that the request needs is not running.
uint8 TRUNCATED=8       # A success, with one page of the result. Ask again with its next_page.
uint8 FAILED=9          # A fault in the node, such as a full disk.
uint8 AMBIGUOUS=10      # An answer could mean two things. The message says how to put each.
