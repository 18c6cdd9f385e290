"""OpenCode: a plugin in place of command hooks, and driving it headless."""
