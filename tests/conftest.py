import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from knncore._kernels import isa as instruction_sets

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000)
settings.load_profile("quick")


@pytest.fixture(params=instruction_sets.available())
def isa(request):
    """Runs a test once under each instruction set that this CPU has."""
    before = instruction_sets.current()
    instruction_sets.select(request.param)
    yield request.param
    instruction_sets.select(before)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("KNNCORE_DATA", default))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no data in {folder}")
    return folder


@pytest.fixture(scope="session")
def worked_examples(shared):
    return json.loads((shared.resolve().parent / "worked_examples.json").read_text("utf-8"))
