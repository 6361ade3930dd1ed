"""The two pretrained networks, which need the `objects` extra.

`loading` finds their weights. `sam` proposes masks, and `describer` turns crops into looks with DINOv2.
"""
