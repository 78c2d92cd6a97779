"""What a run leaves behind, and ways to look at it."""
