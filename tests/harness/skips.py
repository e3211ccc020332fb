"""With CI=true, a test that skips fails, unless hardware is missing."""

import os
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

_PREFIX = "missing hardware: "


def skip_for_missing_hardware(what: str) -> NoReturn:
    pytest.skip(_PREFIX + what)


def _refuse_skip(report: pytest.TestReport | pytest.CollectReport) -> None:
    if not report.skipped or os.environ.get("CI") != "true":
        return
    if isinstance(report.longrepr, tuple):
        reason = report.longrepr[2].removeprefix("Skipped: ")
    else:  # pytest reports an expected failure as a skip too.
        reason = "xfail " + vars(report).pop("wasxfail")
    if not reason.startswith(_PREFIX):
        report.outcome = "failed"
        report.longrepr = f"In CI a test may skip only for missing hardware, not for: {reason}"


# Outermost, so that it sees what pytest's own hook makes of the marks.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[misc]
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    _refuse_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[misc]
def pytest_make_collect_report() -> Generator[None, Any, None]:
    _refuse_skip((yield).get_result())
