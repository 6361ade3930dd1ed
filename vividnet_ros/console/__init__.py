"""Where an operator answers the robot's questions."""
