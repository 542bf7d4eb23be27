"""Reads the manual's pages, and the fenced blocks in them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
RELEASES = sorted(pages.parent for pages in ROOT.glob("tests/release/*/pages"))

FENCE = re.compile(
    r"(?:^ *<!-- (?P<note>\w+): (?P<value>[^\n]+) -->\n+)?^ *```(?P<language>[^\n]*)\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    code: str
    skip: str | None
    file: str | None

    def __str__(self) -> str:
        release = f"{self.givens.name}/" if self.givens in RELEASES else ""
        return f"{release}{self.page.name}:{self.line}"

    @property
    def givens(self) -> Path:
        """The folder that has the names and the files that this block takes for granted."""
        return self.page.parents[1] if self.page.parents[1] in RELEASES else Path(__file__).parent


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    return [
        Block(
            page,
            line=text.count("\n", 0, found.start("code")) + 1,
            language=found["language"],
            code=textwrap.dedent(found["code"]),
            skip=found["value"] if found["note"] == "skip" else None,
            file=found["value"] if found["note"] == "file" else None,
        )
        for found in FENCE.finditer(text)
    ]


def prose_of(page: Path) -> str:
    return FENCE.sub("", page.read_text())
