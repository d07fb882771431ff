import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data: real CTs, scanner samples and reference numbers."""
    folder = Path(os.environ.get("EURECA_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip("no outside test data: set EURECA_TEST_DATA")
    return folder
