"""The add-on's part of bench.previs. It runs inside bpy."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import bpy

ADDON = "bl_ext.user_default.shotwright"
FPS_RATIO = 24 / 16


class Timing(NamedTuple):
    seconds: float
    longest_stall: float


def timed(start: Callable[[], object]) -> Timing:
    """As the window would run it: the button, and then the timer until all is done."""
    session, started = sys.modules[f"{ADDON}.session"].current, time.perf_counter()
    stalls: list[float] = []

    def stall(work: Callable[[], Any]) -> Any:
        before, result = time.perf_counter(), work()
        bpy.context.view_layer.update()
        stalls.append(time.perf_counter() - before)
        return result

    stall(start)
    while (pause := stall(session.tick)) and (session.activities or (session.preview and session.preview.waiting)):
        time.sleep(pause)
    assert not session.errors, session.errors
    return Timing(time.perf_counter() - started, max(stalls))


def pressed(name: str, runs: int = 2, **options: object) -> Timing:
    """The last run, which is warm."""
    return [timed(partial(getattr(bpy.ops.shotwright, name), wait=False, **options)) for _ in range(runs)][-1]


def scrubbed(scene: bpy.types.Scene) -> Timing:
    scene.frame_set(1)
    frames = [timed(lambda: scene.frame_set(scene.frame_current + 1)) for _ in range(42)][1:]
    return Timing(statistics.median(each.seconds for each in frames), max(each.longest_stall for each in frames))


def load(scene: bpy.types.Scene, folder: str, photo: str) -> Timing:
    scene.shotwright.depth_file = f"{folder}/depth.npy"
    return pressed("load_photo", runs=1, filepath=f"{folder}/{photo}")


def shots(scene: bpy.types.Scene, folder: str, cases: list[tuple[str, int]]) -> dict[str, Timing]:
    settings, results = scene.shotwright, {}
    for settings.resolution, frames in cases:
        scene.frame_end, case = round((frames - 1) * FPS_RATIO), f"{settings.resolution}, {frames} frames"
        scene.camera.animation_data_clear()
        scene.camera.location.x = 0
        results[f"Add Move, {case}"] = timed(lambda: bpy.ops.shotwright.add_move(kind="orbit"))
        results[f"Check Shot, {case}"] = pressed("check_shot")
        results[f"Generate, {case}"] = pressed("generate")
        results[f"Deliver, {case}"] = pressed("deliver_take", runs=1, filepath=f"{folder}/cut.mp4")
        settings.compare = "CONDITIONS"
        results[f"Compare, a frame, {case}"] = scrubbed(scene)
        settings.compare, settings.view = "NONE", "PREVIEW"
        results[f"Preview, a frame, {case}"] = scrubbed(scene)
        results[f"Restore, {case}"] = pressed("restore_take", runs=1)
        scene.frame_set(1)
    return results


def people(scene: bpy.types.Scene, folder: str) -> dict[str, Timing]:
    results, set_, preferences = {}, scene.shotwright.set, bpy.context.preferences.addons[ADDON].preferences
    scene.shotwright.resolution, scene.frame_end = "480p", 120
    scene.shotwright.set = None  # So that nobody is looked for.
    cases = ("SMPL-X", folder, 2000), ("open body", "", 20000), ("open body", "", 2000)
    for body, preferences.smplx_folder, frames in cases:
        for character in [each for each in scene.objects if each.type == "ARMATURE"]:
            bpy.data.batch_remove([character, *character.children])
        motion = f"{folder}/walk{frames}.npz"
        results[f"Import Motion, {frames} frames, {body}"] = pressed("import_motion", runs=1, filepath=motion)
    scene.shotwright.set, bpy.context.object.location.y, scene.shotwright.view = set_, 6, "PREVIEW"
    results["Preview, a frame, with a character"] = scrubbed(scene)
    scene.shotwright.view = "SET"
    return results | {"Generate, with a character": pressed("generate")}


def objects(scene: bpy.types.Scene) -> dict[str, Timing]:
    edit, box = bpy.ops.shotwright, (0.3, 0.3, 0.7, 0.8)
    return {
        "Pick Object": pressed("pick_object", runs=1, stroke=(0.15, 0.15, 0.95, 0.9)),
        "Draw Box": timed(partial(edit.key_box, stroke=box)),
        "Draw Box, on the ground": timed(partial(edit.key_box, stroke=box, depth="GROUND")),
        "Drag": timed(partial(edit.add_drag, stroke=(0.05, 0.9, 0.1, 0.8))),
        "Show Paths": pressed("trace_paths"),
    }


def main(archive: str, address: str, folder: str, cases: str) -> None:
    if not Path(os.environ["BLENDER_USER_RESOURCES"], "extensions/user_default/shotwright").exists():
        bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
        return
    started, scene = time.perf_counter(), bpy.context.scene
    bpy.ops.preferences.addon_enable(module=ADDON)
    results = {"Enabling the add-on": Timing(*[time.perf_counter() - started] * 2)}
    bpy.context.preferences.addons[ADDON].preferences.address, scene.shotwright.takes_folder = address, folder
    load(scene, folder, "12.jpg")
    for megapixels in (120, 12):
        results[f"Load Photo, {megapixels} megapixels"] = load(scene, folder, f"{megapixels}.jpg")
    results |= shots(scene, folder, json.loads(cases))
    results |= people(scene, folder)
    view = [value for row in scene.camera.matrix_world.inverted() for value in row]
    results["Erase Points"] = timed(lambda: bpy.ops.shotwright.erase_points(box=(-0.2, -0.2, 0.2, 0.2), view=view))
    results |= objects(scene)
    Path(folder, "addon.json").write_text(json.dumps(results))
    sys.modules[ADDON].unregister()


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # bpy can hang on a normal exit.
