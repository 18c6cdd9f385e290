"""Effects to verdicts."""
