"""What a tool call would really do, whichever tool or program it came from."""
