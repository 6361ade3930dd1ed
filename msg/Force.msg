# Acts at a body's centre of mass for the whole prediction, in mass x unit / s^2.

uint64 track                 # 0 means each object.
geometry_msgs/Wrench wrench  # force.x, force.y and torque.z are used.
