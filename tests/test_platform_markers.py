"""An Intel Mac gets the last releases that have wheels for it, and no other platform is held."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def allows(name, version, system, machine):
    platform = {"sys_platform": system, "platform_machine": machine}
    return all(
        version in each.specifier
        for each in map(Requirement, PROJECT["dependencies"])
        if each.name == name and (each.marker is None or each.marker.evaluate(platform))
    )


@pytest.mark.parametrize(
    ("name", "last_with_wheel", "first_without"),
    [("numba", "0.62.1", "0.63.0"), ("scs", "3.2.8", "3.2.9")],
)
def test_only_intel_macs_are_held_back(name, last_with_wheel, first_without):
    assert allows(name, last_with_wheel, "darwin", "x86_64")
    assert not allows(name, first_without, "darwin", "x86_64")
    for platform in [("darwin", "arm64"), ("linux", "x86_64"), ("win32", "AMD64")]:
        assert allows(name, first_without, *platform)
