"""What each release stored opens, and goes on to the result that the release itself came to."""

import json
import shutil

import numpy as np
import pytest
from jobs import JOBS, perform
from pages import RELEASES

RESULTS = [path for release in RELEASES for path in sorted(release.glob("files/*.json"))]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("recorded", RESULTS, ids=lambda path: f"{path.parents[1].name}/{path.stem}")
def test_goes_on_to_the_recorded_result(recorded, tmp_path):
    shutil.copytree(recorded.with_suffix(""), tmp_path, dirs_exist_ok=True)
    found = perform(JOBS[recorded.stem].go_on, tmp_path, seed=3)
    for name, wanted in json.loads(recorded.read_text()).items():
        # Processors round differently.
        np.testing.assert_allclose(found[name], wanted, rtol=1e-4, atol=1e-5, err_msg=name, strict=True)
