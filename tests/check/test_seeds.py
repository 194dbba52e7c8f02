import subprocess
import sys

SCRIPT = """
import cvxpy as cp
import proxcert as pc

def drawn():
    seen = []
    def identity(v, step):
        seen.append((v.tolist(), step))
        return v
    assert pc.check.prox(identity, lambda x: 0 * cp.sum(x), 4, n_instances=40).passed
    return seen

before = drawn()
import unrelated
assert drawn() == before
"""


def test_instances_follow_the_seed_alone_and_leave_no_files(tmp_path):
    (tmp_path / "unrelated.py").write_text(f"NUMBERS = {list(range(1000, 1500))}")
    subprocess.run([sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path, check=True)
    assert [file.name for file in tmp_path.iterdir()] == ["unrelated.py"]
