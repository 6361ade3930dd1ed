"""The simulator's two torch networks.

Start with `interaction_network.py`, which gives each impact's impulse and is pre-trained by `train.py`.
`slope_network.py` gives the acceleration that an uneven table causes at each position, and is fitted to the motion that
the camera has watched.
"""
