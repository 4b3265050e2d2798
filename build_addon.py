#!/usr/bin/env python3
"""Builds the Blender extension: one validated zip for each platform, with all its wheels."""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHONS = ("3.11", "3.13")  # Blender 4.2 to 5.0, and 5.1 on
REQUIREMENTS = (
    "av",
    "filelock",
    "llvmlite",
    "msgspec",
    "numba",
    "openexr",
    "pillow",
    "pillow-heif",
    "pyzmq",
    "zstandard",
)
# numba refuses a numpy newer than it knows, which a later Blender may bring. As a wheel ours would replace Blender's
# for every add-on, so it is unpacked where only the worker looks. Python 3.11 has no numpy that new.
WORKER_PYTHON, WORKER_NUMPY = "3.13", "numpy==2.4.6"
OWN_PACKAGES = ("protocol/shotwright_protocol", "stage/shotwright_stage")
PLATFORM_TAGS = {
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "macos-arm64": ("macosx_14_0_arm64",),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", action="append", choices=PLATFORM_TAGS, help="all of them by default")
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    parser.add_argument("--blender", help="a Blender to validate with; by default the bpy module, installed if need be")
    options = parser.parse_args()
    validator = [options.blender, "--command", "extension"] if options.blender else bpy_extension_tool()
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    options.out.mkdir(parents=True, exist_ok=True)
    for platform in options.platform or PLATFORM_TAGS:
        with tempfile.TemporaryDirectory() as scratch:
            draft = build_zip(platform, version, Path(scratch))
            subprocess.run([*validator, "validate", draft], check=True, stdout=sys.stderr)
            print(shutil.move(draft, options.out / draft.name))


def bpy_extension_tool() -> list[str]:
    environment = subprocess.check_output([ROOT / "scripts/bpy-env", "4.5"], text=True).strip()
    return [sys.executable, str(next(Path(environment).rglob("blender_ext.py")))]


def build_zip(platform: str, version: str, scratch: Path) -> Path:
    by_name = {wheel.name: wheel for python in PYTHONS for wheel in download_wheels(platform, python, *REQUIREMENTS)}
    wheels = [*by_name.values(), own_wheel(version, scratch)]
    addon = ROOT / "blender_addon"
    added = {"version": version, "platforms": [platform], "wheels": [f"./wheels/{wheel.name}" for wheel in wheels]}
    manifest = "".join(f"{key} = {json.dumps(value)}\n" for key, value in added.items())
    path = scratch / f"shotwright-{version}-{platform}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("blender_manifest.toml", manifest + (addon / "blender_manifest.toml").read_text("utf-8"))
        archive.write(ROOT / "LICENSE", "LICENSE")
        for source in sorted(addon.rglob("*.py")):
            archive.write(source, source.relative_to(addon))
        for wheel in wheels:
            archive.write(wheel, f"wheels/{wheel.name}", zipfile.ZIP_STORED)
        with zipfile.ZipFile(download_wheels(platform, WORKER_PYTHON, WORKER_NUMPY)[0]) as numpy:
            for name in numpy.namelist():
                if "/tests/" not in name:
                    archive.writestr(f"worker/python{WORKER_PYTHON}/{name}", numpy.read(name))
    return path


def download_wheels(platform: str, python: str, *requirements: str) -> list[Path]:
    constraints = ROOT / "constraints.txt"
    folder = ROOT / ".wheels" / digest([constraints, Path(__file__)]) / f"{platform}-{python}-{requirements[0]}"
    if not (folder / "complete").exists():
        command = [sys.executable, "-m", "pip", "download", "-qq", "--no-deps", "--only-binary=:all:"]
        command += [f"--python-version={python}", *(f"--platform={tag}" for tag in PLATFORM_TAGS[platform])]
        subprocess.run([*command, "-c", constraints, "-d", folder, *requirements], check=True)
        (folder / "complete").touch()
    return sorted(folder.glob("*.whl"))


def own_wheel(version: str, scratch: Path) -> Path:
    """Blender keeps an installed wheel whose version is unchanged, so ours is versioned by its content."""
    tree = scratch / "wheel"
    for package in OWN_PACKAGES:
        shutil.copytree(ROOT / package, tree / Path(package).name, ignore=shutil.ignore_patterns("__pycache__"))
    version += f"+{digest(sorted(tree.rglob('*.*')))}"
    with (tree / "shotwright_stage/__init__.py").open("a") as module:
        module.write(f"__build__ = {version!r}\n")
    info = tree / f"shotwright_core-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: shotwright-core\nVersion: {version}\n")
    (info / "WHEEL").write_text("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    subprocess.run([sys.executable, "-m", "wheel", "pack", tree, "-d", scratch], check=True, stdout=subprocess.DEVNULL)
    return next(scratch.glob("*.whl"))


def digest(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:10]


if __name__ == "__main__":
    main()
