"""Trees of a checkout, and their differences."""
