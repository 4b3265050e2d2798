"""The add-on's part of bench.previs. It runs inside bpy."""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bpy

ADDON = "bl_ext.user_default.shotwright"


def main(archive: str, address: str, folder: str, cases: str) -> None:
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    bpy.context.preferences.addons[ADDON].preferences.address = address
    session, scene = sys.modules[f"{ADDON}.session"].current, bpy.context.scene
    stalls: list[float] = []

    def stall(work: Callable[[], object]) -> None:
        started = time.perf_counter()
        work()
        stalls.append(time.perf_counter() - started)

    def finish(start: Callable[[], object]) -> float:
        started = time.perf_counter()
        stall(start)
        while True:
            stall(session.tick)
            if not (session.activities or (session.preview and session.preview.waiting)):
                break
            time.sleep(0.01)
        assert not session.errors, session.errors
        return time.perf_counter() - started

    scene.shotwright.depth_file, scene.shotwright.takes_folder = f"{folder}/depth.npy", folder
    finish(lambda: bpy.ops.shotwright.load_photo(filepath=f"{folder}/photo.png", wait=False))
    results: dict[str, object] = {"Longest stall in Load Photo": max(stalls)}
    scene.camera.keyframe_insert("location", frame=1)
    scene.camera.location.x += 0.5
    scene.camera.keyframe_insert("location", frame=120)

    scene.shotwright.view = "PREVIEW"
    results["Preview, a frame"] = sorted(finish(lambda: scene.frame_set(scene.frame_current + 1)) for _ in range(41))[
        20
    ]
    scene.shotwright.view = "SET"
    stalls.clear()
    seconds = []
    for scene.shotwright.resolution, frames in json.loads(cases):
        scene.frame_end = (frames - 1) * 24 // 16
        seconds.append([finish(lambda: bpy.ops.shotwright.generate(wait=False)) for _ in range(2)][-1])
    results |= {"Longest stall in Generate": max(stalls), "generate": seconds}

    scene.shotwright.resolution, scene.frame_end, set_ = "480p", 120, scene.shotwright.set
    scene.shotwright.set = None  # So that nobody is looked for.
    preferences = bpy.context.preferences.addons[ADDON].preferences
    for body, preferences.smplx_folder, frames in (
        ("SMPL-X", folder, 2000),
        ("open body", "", 20000),
        ("open body", "", 2000),
    ):
        for character in [each for each in scene.objects if each.type == "ARMATURE"]:
            bpy.data.batch_remove([character, *character.children])
        stalls.clear()
        load = partial(bpy.ops.shotwright.import_motion, filepath=f"{folder}/walk{frames}.npz", wait=False)
        results[f"Import of {frames} frames, {body}"] = finish(load)
        results[f"Longest stall in that import of {frames}, {body}"] = max(stalls)
    scene.shotwright.set, bpy.context.object.location.y = set_, 6
    results["Previs with a character"] = [finish(lambda: bpy.ops.shotwright.generate(wait=False)) for _ in range(2)][-1]
    Path(folder, "addon.json").write_text(json.dumps(results))
    bpy.ops.preferences.addon_disable(module=ADDON)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # bpy can hang on a normal exit.
