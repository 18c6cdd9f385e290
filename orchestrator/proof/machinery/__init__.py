"""What a check runs, as opposed to what it examines, and whether that was changed."""
