"""Finds, checks and runs the code blocks of README.md and docs/."""
