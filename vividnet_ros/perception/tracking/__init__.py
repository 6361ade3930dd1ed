"""Follows detections from frame to frame, so that each object keeps one track number and gets a velocity.

Start with `tracker`, which matches detections to tracks, helped by `split_merge` and `collision_prediction`. `track`
holds one primitive's state, and updates it with `shape_evidence`, `shape_refit`, `velocity_estimation` and
`motion_noise`. After the primitives, `perception/episode.py` runs `mark_tracking`, `symbol_persistence`,
`composite_tracking` and `belt_speed` on each frame.
"""
