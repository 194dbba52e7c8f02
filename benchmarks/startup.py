"""The wall time of the example command, with an empty kernel cache and then with a full one."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import finish, report, timed

if __name__ == "__main__":
    command = [Path(sys.executable).with_name("proxcert"), "cluster", "--example", "wine"]
    with tempfile.TemporaryDirectory() as cache:
        options = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "capture_output": True}
        first, later = (timed(subprocess.run, command, check=True, **options)[1] for _ in range(2))
    verdicts = [
        report("First run", first, " s", at_most=45),
        report("Later run", later, " s", at_most=5),
    ]
    finish(verdicts)
