"""Decides what to ask the operator, and how to word it.

Start with `part_grouping`, which finds the parts to ask about. `situation` compares them with the known symbols,
`question` words the question, and `decision_matrix` ranks its suggested answers. `question_store` saves questions.
"""
