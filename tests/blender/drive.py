"""Runs inside bpy: `python -m tests.blender.drive SCENARIO JSON`."""

import importlib
import json
import os
import sys
import traceback
from types import SimpleNamespace

import bpy

import addon_utils  # isort: skip (bpy provides it)

ADDON = "bl_ext.user_default.shotwright"


def main():
    scenario, given = sys.argv[1], SimpleNamespace(**json.loads(sys.argv[2]))
    if scenario == "install":
        bpy.ops.extensions.package_install_files(filepath=given.zip, repo="user_default", enable_on_install=True)
    else:
        addon_utils.enable(ADDON)  # As `blender -b --addons` does.
        bpy.context.preferences.addons[ADDON].preferences.address = given.server
        bpy.context.scene.shotwright.takes_folder = given.folder
        module, name = scenario.split(".")
        getattr(importlib.import_module(f"tests.blender.scenarios.{module}"), name)(given)
    assert not {"numba", "av", "OpenEXR"} & set(sys.modules), "These are for the worker"
    assert hasattr(bpy.context.scene, "shotwright")
    sys.modules[ADDON].unregister()  # Disabling would also remove its wheels, and so what numba has compiled.
    assert not hasattr(bpy.context.scene, "shotwright")


status = 0
try:
    main()
except BaseException:
    traceback.print_exc()
    status = 1
sys.stdout.flush()
os._exit(status)  # bpy can hang on a normal exit.
