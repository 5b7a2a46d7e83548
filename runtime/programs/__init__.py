"""A compiled program as plain data."""
