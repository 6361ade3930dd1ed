"""The tests and maps in a query, and their one evaluator."""
