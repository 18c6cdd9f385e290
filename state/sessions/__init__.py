"""A session's record: its tasks and workers, how it is stored, and who is told of a change."""
