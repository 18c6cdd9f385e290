"""What the user and the agent do to a session."""
