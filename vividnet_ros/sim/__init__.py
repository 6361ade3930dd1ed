"""Small simulated worlds for pre-training, the demos and tests. They never answer a query.

Start with `tabletop`, a general pymunk table whose laws can be chosen. `puck_table` builds the showcase's game on it.
`drift_table` is the web demo's scene, and `impacts` makes the relation network's training data. For solids,
`bullet_table` moves them, `depth_camera` renders them, and `heap` is the second showcase's scene.
"""
