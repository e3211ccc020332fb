"""Debian's Chromium, which can reach nothing but 127.0.0.1."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selenium import webdriver

from tests.harness.programs import free_port, read_line, started


@contextmanager
def chromium(profile: Path, *flags: str) -> Iterator[Any]:
    options: Any = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    for flag in (
        *("--headless=new", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1440,900"),
        *("--no-proxy-server", "--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={profile}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *flags,
    ):
        options.add_argument(flag)
    # Given port 0, it takes one that is free for IPv6, and exits if that is taken for IPv4.
    port = free_port()
    with started("/usr/bin/chromedriver", f"--port={port}", stderr=subprocess.DEVNULL) as driver:
        while "started successfully" not in (line := read_line(driver.stdout)):
            assert driver.poll() is None, line
        browser = webdriver.Remote(f"http://127.0.0.1:{port}", options=options)
        try:
            yield browser
        finally:
            browser.quit()
