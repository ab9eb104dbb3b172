"""Settings and fixtures for the whole suite."""

import pytest
from hypothesis import HealthCheck, settings

from tests.engines import ENGINES

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=ENGINES, ids=lambda engine: engine.name)
def each_engine(request):
    """Each way in which a run can be carried out: compiled, with callbacks, or as Python."""
    return request.param
