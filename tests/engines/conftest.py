import sys
from pathlib import Path

import pytest

import guest

sys.path.append(str(Path(__file__).parents[1] / "integration"))


@pytest.fixture(scope="session", autouse=True)
def only_in_the_guest():
    assert Path("/etc/systemd/system/tests.service").exists(), "these tests change the machine; run scripts/test-engines"


@pytest.fixture(scope="session")
def image():
    if guest.HAS_SHIM:
        guest.run("install", *(guest.SHARE / "gvisor").iterdir(), "/usr/local/bin")
    else:  # Debian's runsc takes any namespace of so new a kernel for the host's, and starts no container on its own network stack
        guest.run("install", "/dev/stdin", "/usr/local/bin/runsc", input='#!/bin/sh\nexec /usr/bin/runsc --network=host "$@"\n')
    return guest.build_image()
