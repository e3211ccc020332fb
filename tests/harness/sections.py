"""The layout of ELF and PE files, as objdump reads it."""

from collections.abc import Container
from pathlib import Path

from tests.harness.programs import run


def sections(module: Path, names: Container[str]) -> list[range]:
    """Where they are in the file."""
    rows = [line.split() for line in run("objdump", "-h", module).stdout.splitlines()]
    found = [row for row in rows if len(row) > 6 and row[1] in names]
    assert found
    return [range(int(row[5], 16), int(row[5], 16) + int(row[2], 16)) for row in found]
