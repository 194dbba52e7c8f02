import importlib.util
import os

import pytest
from hypothesis import settings

os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips one of its estimator checks
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel already
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(params=["CLARABEL", "ECOS", "SCS"])
def solver(request):
    if request.param == "ECOS" and not importlib.util.find_spec("ecos"):
        if os.environ.get("CI"):
            pytest.fail("CI must run the ECOS tests, but ecos is not installed")
        pytest.skip("ecos is not installed")
    return request.param


@pytest.fixture(params=[1, 2, float("inf")], ids=["q1", "q2", "qinf"])
def norm(request):
    return request.param
