"""Test files read into tests and what they assert, and the ways in which those get weaker."""
