"""With CI=true, a test may skip only for missing hardware."""

import os
import sys
from pathlib import Path

import pytest

from tests.harness.programs import run

ROOT = Path(__file__).parents[2]
SKIPS = {
    "call": "def test(): pytest.skip('no tool')",
    "mark": "@pytest.mark.skipif(True, reason='no tool')\ndef test(): pass",
    "fixture": "@pytest.fixture\ndef tool(): pytest.skip('no tool')\ndef test(tool): pass",
    "module": "pytest.skip('no tool', allow_module_level=True)",
    "xfail": "@pytest.mark.xfail(reason='no tool')\ndef test(): assert False",
}


def run_pytest(folder, source, ci):
    (folder / "test_case.py").write_text(f"import pytest\n{source}\n")
    (folder / "test_passing.py").write_text("def test(): pass\n")
    command = [sys.executable, "-m", "pytest", "-ra", "-p", "tests.conftest", folder]
    return run(*command, status=None, cwd=ROOT, env={**os.environ, "CI": ci})


@pytest.mark.parametrize("kind", SKIPS)
def test_a_skip_fails_in_ci_alone(tmp_path, kind):
    assert run_pytest(tmp_path, SKIPS[kind], "").returncode == 0
    result = run_pytest(tmp_path, SKIPS[kind], "true")
    assert result.returncode != 0
    assert "only for missing hardware" in result.stdout and "no tool" in result.stdout


def test_missing_hardware_skips_in_ci(tmp_path):
    source = "from tests.harness import skips\ndef test(): skips.skip_for_missing_hardware('a PMU')"
    result = run_pytest(tmp_path, source, "true")
    assert result.returncode == 0
    assert "1 skipped" in result.stdout and "missing hardware: a PMU" in result.stdout


@pytest.mark.parametrize(
    "line, ci, status",
    [
        ("[  SKIPPED ] Suite.Case (0 ms)", "true", 1),
        ("[  SKIPPED ] Suite.Case (0 ms)", "", 0),
        ("[       OK ] Suite.Case (0 ms)", "true", 0),
    ],
)
def test_a_unit_tests_skip_fails_in_ci(tmp_path, line, ci, status):
    (tmp_path / "target").mkdir()
    (tmp_path / "target/test.log").write_text(f"[ RUN      ] Suite.Case\n{line}\n")
    script = 'source tools/dev/setup.sh; source tools/dev/skips.sh; refuse_unit_skips "$0"'
    run("bash", "-ec", script, tmp_path, status=status, cwd=ROOT, env={**os.environ, "CI": ci})
