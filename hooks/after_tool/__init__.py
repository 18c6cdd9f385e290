"""What follows a tool call. None of it blocks."""
