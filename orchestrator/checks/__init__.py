"""Running the project's commands: checks, `setup` and git hooks."""
