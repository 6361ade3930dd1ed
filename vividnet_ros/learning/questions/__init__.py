"""Decides what to ask the operator, and how to word it.

Start with `part_grouping`, which finds the parts to ask about, by the motion that `attachment` looks for. `situation`
compares them with the known symbols, `question` words the question, and `decision_matrix` ranks its suggested answers.
`question_tracking` follows the parts of an open question, and `appearance` knows them when they come back.
`question_store` saves questions.
"""
