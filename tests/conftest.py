import multiprocessing
import re
from pathlib import Path

import pytest

from gradcli.core import processes

OPTIONAL_LIBRARY = re.compile("torch|jax", re.IGNORECASE)


def pytest_addoption(parser):
    parser.addoption(
        "--list-optional",
        metavar="FILE",
        help="list the tests skipped for want of PyTorch or JAX, for `pytest @FILE` to run",
    )


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("--list-optional"):
        skipped = terminalreporter.stats.get("skipped", [])
        tests = [each.nodeid for each in skipped if OPTIONAL_LIBRARY.search(each.longrepr[2])]
        Path(path).write_text("".join(f"{test}\n" for test in tests), "utf-8")


@pytest.fixture(autouse=True, scope="session")
def workers_from_a_clean_process():
    """pytest's own process may hold the threads of PyTorch or JAX, so it is not safe to fork."""
    if processes.START_METHOD == "fork":
        multiprocessing.set_forkserver_preload(["gradcli.workflows.check"])
        processes.START_METHOD = "forkserver"
