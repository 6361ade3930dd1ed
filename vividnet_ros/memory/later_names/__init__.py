"""Finds things in memory under names that were taught after they were seen. What is stored never changes."""
