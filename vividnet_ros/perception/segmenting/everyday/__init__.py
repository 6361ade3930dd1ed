"""Cuts a colour picture into everyday objects, from the masks that SAM proposes.

Start at `sam_segmenter`. `background`, `covering` and `resemblance` choose the prompts, and `selection` chooses among
the `proposals` that they give.
"""
