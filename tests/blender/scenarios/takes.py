"""The list of takes: restoring, comparing, queueing, delivering and exporting."""

import json
from pathlib import Path

import bpy
import numpy as np

from tests import room
from tests.blender import artist
from tests.blender.scenarios.views import panel_text, previewed


def short_shot(given, metres=0.4):
    scene = artist.load_room(given)
    scene.frame_end = 7
    artist.key_truck(scene, metres)
    return scene


def views(scene):
    framing, found = artist.addon("framing"), []
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        K, w2c = framing.current_camera(scene, scene.shotwright.set)
        found.append([*w2c[:3].ravel(), *K[:2].ravel() / 736])
    return np.array(found)


def assert_shows(picture, x):
    assert room.overlap(room.is_red(picture), room.is_red(artist.true_view(x))) > 0.9


def check_a_take_gives_back_its_camera_and_settings(given):
    scene = artist.load_room(given)
    scene.frame_start, scene.frame_end, settings = 5, 16, scene.shotwright
    artist.key_truck(scene, 0.3)
    for frame, scene.camera.data.lens, scene.camera.data.shift_x in ((5, 31.5, 0), (16, 34, 0.02)):
        for field in ("lens", "shift_x"):
            scene.camera.data.keyframe_insert(field, frame=frame)
    settings.prompt, settings.seed, settings.quality = "雨夜的街道", 7, "draft"
    settings.camera_control, settings.guidance, settings.lora = False, 3, "a.safetensors"
    designed, first_camera = views(scene), scene.camera
    bpy.ops.shotwright.generate()

    first_camera.animation_data_clear()
    scene.frame_start, scene.frame_end, scene.render.fps, scene.render.resolution_y = 1, 99, 30, 480
    settings.prompt, settings.seed, settings.quality, settings.camera_control, settings.lora = "", 1, "fast", True, ""
    bpy.ops.shotwright.restore_take()
    assert (settings.prompt, settings.seed, settings.quality, settings.guidance) == ("雨夜的街道", 7, "draft", 3)
    assert (settings.camera_control, settings.lora, scene.render.fps) == (False, "a.safetensors", 24)
    assert scene.camera != first_camera and first_camera.name in scene.objects
    assert np.abs(views(scene) - designed).max() < 2e-3
    assert len(keys := artist.addon("moves.keying").keyed_frames(scene.camera)) <= 6 and max(keys) == 16


def check_once_cameras_queue_and_their_takes_are_compared(given):
    scene = short_shot(given)
    right, left, settings = scene.camera, scene.camera.copy(), scene.shotwright
    scene.collection.objects.link(left)
    left.animation_data_clear()
    left.name, left.location.x, scene.camera = "Left", 0, left
    artist.key_truck(scene, -0.4)
    left.select_set(True)
    bpy.ops.shotwright.generate_cameras(wait=False)
    artist.tick_until(lambda: len(artist.session().running("shot")) == 2)
    assert "Queue Previs" in panel_text()
    artist.tick_until(lambda: not artist.session().activities)
    takes = {artist.record_of(each).camera: each for each in artist.takes_of(scene)}
    assert set(takes) == {right.name, "Left"}
    assert all(artist.record_of(each).thumbnail(Path(each.filepath)).stat().st_size for each in takes.values())

    settings.take_index = bpy.data.movieclips.find(takes["Left"].name)
    settings.compare, settings.wipe = "TAKE", 1
    scene.frame_set(7)
    assert_shows(previewed()[0], -0.4)
    settings.wipe = 0
    assert_shows(previewed()[0], 0.4)

    left.animation_data_clear()  # The conditions are the take's, whatever the scene has become.
    settings.compare = "CONDITIONS"
    assert_shows(picture := previewed()[0], -0.4)
    assert (picture == 127).all(2).mean() > 0.04


def check_once_a_draft_is_redone_in_full_from_its_own_shot(given):
    scene = artist.load_room(given)
    settings, scene.frame_end, scene.render.resolution_y = scene.shotwright, 1, 60
    settings.engine, settings.quality, settings.steps, settings.seed = "uni3c", "draft", 1, 5
    bpy.ops.shotwright.generate()
    settings.seed, scene.camera.location.x = 6, 1
    bpy.ops.shotwright.redo_take()
    draft, full = map(artist.record_of, artist.takes_of(scene))
    assert (full.settings.quality, full.settings.seed, full.shot_files) == ("exact", 5, draft.shot_files)
    assert (full.models, full.controls) == (("Wan2.1-I2V-tiny", "Uni3C-tiny"), "camera")
    assert any("Models: Wan2.1-I2V-tiny, Uni3C-tiny" in text for text in panel_text())
    assert "full quality already" in artist.error_of(bpy.ops.shotwright.redo_take)


def check_a_take_is_delivered_and_its_conditions_exported(given):
    scene, out = short_shot(given), Path(given.folder, "给 editor")
    scene.shotwright.container = "mov"
    bpy.ops.shotwright.generate()
    assert_shows(artist.rendered(scene, 7, given.folder), 0.4)
    assert "replace a take" in artist.error_of(bpy.ops.shotwright.deliver_take, filepath=scene.shotwright.take.filepath)

    scene.render.fps = 48
    bpy.ops.shotwright.deliver_take(filepath=f"{out}/cut.mp4")
    clip = bpy.data.movieclips.load(f"{out}/cut.mp4")
    assert (tuple(clip.size), clip.fps, clip.frame_duration) == ((744, 496), 48, 14)
    bpy.ops.shotwright.deliver_take(filepath=f"{out}/cut.mp4", format="PNG")
    assert len(list(out.glob("cut/*.png"))) == 14

    bpy.ops.shotwright.export_conditions(filepath=f"{out}/shot.npz", of_take=True)
    with np.load(out / "shot.npz") as conditions:
        assert conditions["render"].shape == (5, 496, 736, 3)
        scene.render.fps = 24
        bpy.ops.shotwright.export_conditions(filepath=f"{out}/uni3c")
        assert np.allclose(json.loads((out / "uni3c/cam_info.json").read_text())["extrinsic"], conditions["w2c"])
    designed = views(scene)
    bpy.ops.shotwright.export_conditions(filepath=f"{out}/move", format="CAMERA")
    bpy.ops.shotwright.import_camera(filepath=f"{out}/move.json")
    assert np.abs(views(scene) - designed)[::3].max() < 2e-3  # Those are the model's frames too.
