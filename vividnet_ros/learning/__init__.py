"""Meta-learning (5.3): what to ask the oracle, and what to make of the answer."""
