"""Reasons to doubt a task whose check has passed."""
