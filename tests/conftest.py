import multiprocessing

import pytest

from gradcli import processes


@pytest.fixture(autouse=True, scope="session")
def workers_from_a_clean_process():
    """pytest's own process may hold the threads of PyTorch or JAX, so it is not safe to fork."""
    if processes.START_METHOD == "fork":
        multiprocessing.set_forkserver_preload(["gradcli.checking"])
        processes.START_METHOD = "forkserver"
