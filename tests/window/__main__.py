"""python -m tests.window: drives real Blender through a day's work with clicks, and takes the manual's pictures."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.conftest import ROOT, serving

from .day import Day
from .screen import virtual_screen
from .window import blender_on


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blender", default="blender", type=shlex.split, help="the command that starts it")
    parser.add_argument("--pictures", default=ROOT / "docs/pictures", type=Path)
    parser.add_argument("--photo", type=Path, help="the courtyard.exr of an earlier run, which saves a minute")
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="shotwright"))
    print(f"Working in {folder}", flush=True)
    options.pictures.mkdir(parents=True, exist_ok=True)
    archive = output_of(sys.executable, ROOT / "build_addon.py", "--platform=linux-x64", "--out", folder)
    if options.photo:
        (folder / "courtyard.exr").write_bytes(options.photo.read_bytes())
    else:
        python = Path(output_of(ROOT / "scripts/bpy-env", "4.5"), "bin/python")
        output_of(python, Path(__file__).with_name("courtyard.py"), folder / "courtyard.exr")
    with (
        serving(folder, "--engine=previs") as server,
        virtual_screen() as screen,
        blender_on(screen, options.blender, folder) as window,
    ):
        try:
            Day(window, folder, options.pictures).live(archive, server.address)
        finally:
            screen.picture().save(folder / "last.png")
    assert "Traceback" not in (log := (folder / "blender.log").read_text()), log
    print("The day went well.")


def output_of(*command):
    return subprocess.check_output(command, text=True).strip()


main()
