"""Conversions to and from messages, in pairs."""
