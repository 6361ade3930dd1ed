# All the questions that are open, oldest first.

OracleQuestion[] questions
