"""`pytest --gradcli`. Every pytest run imports this, so it loads nothing until it is asked for."""

from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.getgroup("gradcli").addoption(
        "--gradcli",
        action="store_true",
        help="Also check .grad files and the targets under [tool.gradcli], a test each.",
    )


def pytest_configure(config: Any) -> None:
    if config.getoption("gradcli"):
        config.addinivalue_line("markers", "gradcli: a gradient check that --gradcli collected")
        config.pluginmanager.import_plugin("gradcli.cli.pytest_items")
