"""Command text to effects. Nothing here runs the command."""
