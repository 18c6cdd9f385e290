"""Host dialects."""
