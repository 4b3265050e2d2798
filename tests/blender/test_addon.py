"""Installs the built zip in each supported bpy, and runs the scenarios there, one process each."""

import ast
import json
import os
import platform
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import skimage.data

ROOT = Path(__file__).parents[2]
SCENARIOS = [
    f"{path.stem}.{node.name}"
    for path in sorted((ROOT / "tests/blender/scenarios").glob("*.py"))
    for node in ast.parse(path.read_bytes()).body
    if isinstance(node, ast.FunctionDef) and node.name.startswith("check_")
]
THIS_PLATFORM = {"Linux": "linux-x64", "Darwin": "macos-arm64"}[platform.system()]


@pytest.fixture(scope="module")
def zips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, ROOT / "build_addon.py", "--out", folder], check=True)
    return {path.stem.split("-", 2)[2]: path for path in folder.iterdir()}


def test_each_platform_has_a_zip_with_wheels_for_both_pythons(zips):
    assert set(zips) == {"linux-x64", "windows-x64", "macos-arm64"}
    for name, path in zips.items():
        with zipfile.ZipFile(path) as archive:
            manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
            assert {wheel.removeprefix("./") for wheel in manifest["wheels"]} <= set(archive.namelist())
        assert (manifest["platforms"], manifest["license"]) == ([name], ["SPDX:GPL-3.0-or-later"])
        assert sorted(wheel.split("-")[2] for wheel in manifest["wheels"] if "numba" in wheel) == ["cp311", "cp313"]


@pytest.fixture(scope="module", params=["4.2", "4.5", "5.3"])
def in_blender(request, zips, tmp_path_factory):
    python = Path(subprocess.check_output([ROOT / "scripts/bpy-env", request.param], text=True).strip(), "bin/python")
    home = tmp_path_factory.mktemp("blender")
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(home), "HOME": str(home)}

    def run(scenario, **given):
        command = [python, "-m", "tests.blender.drive", scenario, json.dumps(given, default=str)]
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr

    run("install", zip=zips[THIS_PLATFORM])
    return run


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(in_blender, scenario, server, room_files, tmp_path):
    example = Path(skimage.data.data_dir, "motorcycle_left.png")
    in_blender(
        scenario, server=server.address, log=server.state / "log", room=room_files, folder=tmp_path, example=example
    )
