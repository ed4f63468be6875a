"""Adapters for other tools. `libdsec` imports none, and those that import a tool have its extra."""
