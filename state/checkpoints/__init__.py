"""Pictures of a checkout, and their differences."""
