"""Quality of service for each kind of topic."""

from rclpy.qos import DurabilityPolicy, QoSProfile

# For state that is published whole, and that a subscriber must get even if it joins late.
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# For streams that must lose nothing while the receiver is busy. It queues ten seconds of messages at 30 Hz.
BACKLOG = QoSProfile(depth=300)
# For observations. The publisher keeps ten seconds at 30 Hz, for a memory node that was busy, restarted or cut off.
HISTORY = QoSProfile(depth=300, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# For crops. The publisher keeps the newest, for a meta-learning node that starts late.
CROPS = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# For messages that each matter and may come in short bursts, such as answers and their results.
EVENTS = QoSProfile(depth=50)
# For pictures and displays, where an older message is of no use.
NEWEST = QoSProfile(depth=1)
# For a subscriber that wants only fresh observations. It has room for two from each of four cameras.
RECENT = QoSProfile(depth=8)
# For heartbeats. A monitor gets the last one as soon as it joins, and has room for beats from two runs of a node.
HEARTBEAT = QoSProfile(depth=4, durability=DurabilityPolicy.TRANSIENT_LOCAL)
