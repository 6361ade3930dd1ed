"""Turns an operator's answer into a lesson.

Start with `teacher`, which runs three steps and saves the result: `answer_parser` parses the words, `claims` resolves
them against the known symbols, and `remedies` builds the lesson. `track_views` adds other views of the same object.
"""
