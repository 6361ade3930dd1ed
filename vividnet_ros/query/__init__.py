"""The query language (7.1.2), and replay, predict and fabricate over memory and physics."""
