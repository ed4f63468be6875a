"""The manual's pages, and their code blocks, links and anchors."""

import functools
import re
import textwrap
from collections import Counter
from dataclasses import dataclass

from support.server import REPOSITORY

_BLOCK = re.compile(
    r"^ *(?P<fence>```+|~~~+) *(?P<language>\S*)[^\n]*\n(?P<fenced>(?s:.*?))^ *(?P=fence) *$"
    r"|(?<=\n\n)(?P<indented>(?: {4}|\t).*\n(?:\n*(?: {4}|\t).*\n)*)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Block:
    page: str
    line: int  # of its first line of code
    language: str  # empty if it is indented
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


class Page:
    def __init__(self, path, text):
        self.path = path
        self.blocks = []
        for found in _BLOCK.finditer(text):
            part = "fenced" if found["fence"] else "indented"
            line = text.count("\n", 0, found.start(part)) + 1
            code = textwrap.dedent(found[part])
            self.blocks.append(Block(path, line, found["language"] or "", code))
        self.prose = _BLOCK.sub("", text)
        assert not re.search(r"```|~~~|<pre", self.prose), f"{path} has a block that is not closed"

    def block(self, fragment):
        found = [each for each in self.blocks if fragment in each.text]
        assert len(found) == 1, f"{len(found)} blocks of {self.path} have {fragment!r}"
        return found[0]

    @property
    def spans(self):
        return re.findall(r"`([^`]+)`", self.prose)

    @property
    def links(self):
        """The targets that have no scheme."""
        targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", self.prose))
        return [each for each in targets if not re.match(r"\w+:", each)]

    @property
    def anchors(self):
        """As GitHub makes them."""
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        slugs = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
        return {f"{slug}-{n}" if n else slug for slug in slugs for n in range(slugs[slug])}


@functools.cache
def pages():
    """By their paths in the repository."""
    files = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
    made = (Page(str(each.relative_to(REPOSITORY)), each.read_text()) for each in files)
    return {page.path: page for page in made}


def blocks(*languages):
    found = (block for page in pages().values() for block in page.blocks)
    return [each for each in found if not languages or each.language in languages]
