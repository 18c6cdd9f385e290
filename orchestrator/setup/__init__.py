"""Setting agentguard up, and seeing that it works."""
