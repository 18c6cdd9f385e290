"""Task files: each format is one reader that yields the same tasks."""
