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
    return guest.build_image()
