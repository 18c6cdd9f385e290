"""`agentguard run`: launches a host, and launches it again until the list is finished."""
