"""The simulator's networks. Compiled code runs them, and torch only trains them.

Start with `interaction_network.py`, which gives each impact's impulse, and which `train.py` pre-trains as a
`relation_model`. `learnt_networks.py` runs those that are fitted to the motion that the camera has watched: the table's
slope (`slope_network.py`), and the residuals of φ_R and φ_O (`residual_network.py`).
"""
