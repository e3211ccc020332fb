"""Prints a program's man page: what its --help says, and then the sections in a file.

usage: man_page.py PROGRAM SECTIONS_FILE VERSION DATE
"""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Where common/help_format.h starts a description. A longer name has it on the next line.
DESCRIPTION_COLUMN = 30
HELP_OPTION = "-h,--help"


@dataclass(frozen=True)
class Help:
    summary: str
    usage: str
    lists: dict[str, list[tuple[str, str]]]  # Names and descriptions, by heading.


def read_help(command: list[str]) -> Help:
    text = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout
    head, *blocks = text.strip().split("\n\n")
    summary, _, usage = head.partition("\nUsage: ")
    lists: dict[str, list[tuple[str, str]]] = {}
    for block in blocks:
        heading, *lines = block.strip("\n").splitlines()
        entries = lists[heading.rstrip(":")] = []
        for line in lines:
            name, description = line[:DESCRIPTION_COLUMN], line[DESCRIPTION_COLUMN:]
            if name.isspace():
                name, earlier = entries.pop()
                description = f"{earlier} {description}"
            elif not name.endswith(" ") or next_line_describes(lines, line):
                name, description = line, ""
            entries.append((name.strip(), description.strip()))
    return Help(summary, usage, lists)


def next_line_describes(lines: list[str], line: str) -> bool:
    following = lines[lines.index(line) + 1 :]
    return bool(following) and following[0][:DESCRIPTION_COLUMN].isspace()


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-")


def arguments(page: Help) -> Iterator[str]:
    for name, description in page.lists.get("Positionals", []) + page.lists["Options"]:
        if name != HELP_OPTION:
            name = name.removesuffix(" REQUIRED").replace(",--", ", --")
            yield from (".TP", f"\\fB{roff(name)}\\fR", roff(description))


def commands(command: list[str], parent: Help) -> Iterator[str]:
    for name, _ in parent.lists.get("Subcommands", []):
        page = read_help([*command, name])
        if "Subcommands" in page.lists:
            yield from commands([*command, name], page)
        else:
            yield from (f'.SS "{roff(page.usage)}"', roff(page.summary + "."), *arguments(page))


def man_page(program: Path, sections: Path, version: str, date: str) -> Iterator[str]:
    page = read_help([str(program)])
    name = program.name
    yield f'.TH {name.upper()} {sections.suffix[1:]} {date} "Corecast {version}"'
    yield from (".SH NAME", f"{name} \\- {page.summary.rstrip('.')}")
    yield from (".SH SYNOPSIS", roff(page.usage))
    yield from (".SH OPTIONS", *arguments(page))
    yield from (".SH COMMANDS", *commands([str(program)], page))
    yield sections.read_text().rstrip()


if __name__ == "__main__":
    print("\n".join(man_page(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:5])))
