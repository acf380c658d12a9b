"""The manual's pages, taken apart."""

import re
import shlex
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.support.commands import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


class Block(NamedTuple):
    where: str
    text: str


class Command(NamedTuple):
    where: str
    arguments: list[str]
    redirect: str | None

    def __str__(self):
        return f"{self.where} {shlex.join(self.arguments)}"


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def inlines(page, *types):
    return [child for token in _tokens(page) for child in token.children or () if child.type in types]


def anchors(page):
    """As GitHub makes them."""
    tokens = _tokens(page)
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def blocks(*languages, pages=PAGES):
    return [
        Block(f"{page.name}:{token.map[0] + 1}", token.content)
        for page in pages
        for token in _tokens(page)
        if token.type == "fence" and token.info in languages
    ]


def transcript(page):
    """Each command of the console blocks, with the output that is shown for it."""
    for block in blocks("console", pages=[page]):
        for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
            line, _, shown = step.partition("\n")
            yield line, shown


def commands():
    """Each `placement` or `kubectl placement` of the shell blocks, up to its pipe or redirection."""
    for block in blocks("sh", "bash"):
        for line in block.text.replace("\\\n", " ").splitlines():
            for found in re.finditer(r"(?:^\s*|[|&;(] ?)(?:kubectl )?placement (.*)", re.sub(r"(^|\s)#.*", "", line)):
                lexer = shlex.shlex(found[1], posix=True, punctuation_chars=True)
                lexer.whitespace_split = True
                words = list(lexer)
                arguments = list(takewhile(lambda word: word.strip("|&;<>()"), words))
                rest = words[len(arguments) :]
                yield Command(block.where, arguments, rest[1] if rest[:1] == [">"] else None)
