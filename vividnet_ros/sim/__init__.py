"""Small pymunk worlds for pre-training, the demo and tests. They never answer a query.

Start with `tabletop`, a general table whose laws can be chosen. `puck_table` builds the showcase's game on it.
`drift_table` is the web demo's scene, and `impacts` makes the relation network's training data.
"""
