"""The shipped gin files."""
