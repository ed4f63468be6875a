"""Adapters for other tools. Each needs the extra of its name, and `libdsec` imports none."""
