"""Run every benchmark in turn, and redraw the picture of time against accuracy."""

import argparse
import subprocess
import sys
from pathlib import Path


def commands(data):
    """Each script with its arguments. Those that need data are left out without it."""
    tables = [data / "clustering"] if data else []
    scripts = {"path_speed": tables, "tree_speed": [], "time_and_accuracy": []}
    scripts |= {name: [] for name in ("screening_speed", "screening_safety", "proved_partitions")}
    scripts |= {name: [] for name in ("prox_speed", "pml_scale", "check_power", "startup")}
    if data:
        scripts["cluster_quality"] = tables
        scripts["biclustering_speed"] = [data / "clustering/presidential_speech.csv"]
        scripts["pml_accuracy"] = [data / "multilabel", "--ablation"]
    return scripts | {"million_points": []}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with clustering/ and multilabel/")
    parser.add_argument(
        "--skip", nargs="+", default=[], metavar="NAME", help="scripts to leave out"
    )
    arguments, missed = parser.parse_args(), []
    for name, more in commands(arguments.data).items():
        if name not in arguments.skip:
            print(f"\n## {name}", flush=True)
            script = Path(__file__).with_name(f"{name}.py")
            if subprocess.run([sys.executable, script, *more], check=False).returncode:
                missed.append(name)
    sys.exit(f"\nMissed a target, or failed: {', '.join(missed)}" if missed else 0)
