"""The records: tasks, sessions, config, store and journal. Knows no host."""
