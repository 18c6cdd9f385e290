"""Files that run inside the project's test runners. Nothing here is imported by agentguard."""
