"""Follows known objects from frame to frame with no network, and tells when the network is needed again.

Start with `outline_tracking`. It fits the `outline_models` to each frame's edges with `edge_fitting`, and redraws their
regions with `label_painting`. `change_detection` then looks for any change that their motion does not explain.
"""
