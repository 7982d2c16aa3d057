"""The project's pages, and the examples in them."""

import re
import shlex
from dataclasses import dataclass

from harness import TOP

PAGES = sorted(path for pattern in ("*.md", "docs/**/*.md", "man/*.md", "examples/**/*.md")
               for path in TOP.glob(pattern))
FENCED = re.compile(r"^( *)(?:```|~~~)(.*)\n((?:.*\n)*?)\1(?:```|~~~)$", re.M)
# A table whose last column has the title Run.
RECIPES = re.compile(r"\| Run \|\n.*\n((?:\|.*\n)+)")


@dataclass
class Command:
    line: str
    # What the page says that it prints, or None.
    shown: str | None = None


def is_whole(line):
    try:
        shlex.split(line, comments=True)
    except ValueError:
        return False
    return not line.endswith(("|", "&&"))


@dataclass
class Example:
    page: str
    number: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.number}"

    def commands(self):
        found = []
        for line in self.text.splitlines():
            if found and not is_whole(found[-1].line):
                found[-1].line += "\n" + line
            elif self.language == "console" and line.startswith("$ "):
                found.append(Command(line[2:], ""))
            elif self.language == "console":
                found[-1].shown += line + "\n"
            elif line and not line.startswith("#"):
                found.append(Command(line))
        return found


def examples_of(path):
    page, text = str(path.relative_to(TOP)), path.read_text()

    def example(offset, language, body):
        return Example(page, text.count("\n", 0, offset) + 1, language, body)

    for block in FENCED.finditer(text):
        yield example(block.start(), block[2], re.sub(f"(?m)^{block[1]}", "", block[3]))
    for table in RECIPES.finditer(text):
        for row in re.finditer(".+", table[1]):
            spans = [span for span in re.findall("`(.+?)`", row[0]) if not re.match(r"\w+: ", span)]
            if spans:
                yield example(table.start(1) + row.start(), "sh", "\n".join(spans))


def prose_of(path):
    return FENCED.sub("", path.read_text())


EXAMPLES = [example for path in PAGES for example in examples_of(path)]
