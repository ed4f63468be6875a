"""Runs a compose file as a group of sandboxes: `await load("compose.yaml").up(client)`."""

from ._images import Build, build_image, ensure_image
from ._project import Project, load

__all__ = ["Build", "Project", "build_image", "ensure_image", "load"]
