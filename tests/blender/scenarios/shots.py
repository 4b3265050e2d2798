import re
import shutil
from pathlib import Path

import bpy
import numpy as np

from tests import room
from tests.blender import artist
from tests.blender.scenarios.views import panel_text


def check_previs_comes_back_in_time_and_in_the_photos_colours(given):
    scene = artist.load_room(given)
    scene.render.fps, scene.render.fps_base, scene.frame_start, scene.frame_end = 30, 1.001, 20, 64
    artist.key_truck(scene, 0.5)
    assert scene.view_settings.view_transform == "AgX"
    assert bpy.ops.shotwright.generate() == {"FINISHED"}

    (path,), (strip,), (background,) = (
        Path(given.folder).glob("*.mp4"),
        artist.strips(scene),
        scene.camera.data.background_images,
    )
    assert path.name == "room_001_previs.mp4"
    assert Path(strip.filepath) == Path(background.clip.filepath) == path
    assert (strip.frame_final_start, strip.frame_final_duration) == (20, 45)
    assert (background.clip.frame_start, background.clip.frame_duration, background.display_depth) == (20, 45, "FRONT")
    assert scene.camera.data.show_background_images
    assert background.show_background_image

    difference = artist.rendered(scene, 20, given.folder).astype(int) - artist.true_view(0)
    decoder_bias = -1 if bpy.app.version < (4, 3) else 0  # Blender 4.2 rounds down as it decodes any YUV video.
    assert np.abs(difference.mean((0, 1)) - decoder_bias).max() < 1.5, difference.mean((0, 1))
    assert np.abs(difference).mean() < 2.5
    for frame, x in ((42, 0.25), (64, 0.5)):
        shown = artist.rendered(scene, frame, given.folder)
        assert room.overlap(room.is_red(shown), room.is_red(artist.true_view(x))) > 0.9


def check_once_uni3c_comes_back_after_streaming_and_sampling(given):
    scene, session, heard = artist.load_room(given), artist.session(), set()
    scene.frame_end = 6
    artist.key_truck(scene, 0.2)
    scene.shotwright.engine, scene.shotwright.steps, scene.shotwright.prompt = "uni3c", 2, "a red board"
    bpy.ops.shotwright.generate(wait=False)
    assert not scene.sequence_editor or not artist.strips(scene)

    def listen():
        heard.update(map(str, session.progress.values()))
        if session.glimpses and (picture := session.glimpses.nearest(1)) is not None:
            heard.add(f"{picture.shape}")
        return not session.activities

    artist.tick_until(listen)
    assert {"(62, 92, 3)", "(496, 736, 3)"} <= heard
    assert sum(bool(re.fullmatch(r"\d+:\d\d", text)) for text in panel_text()) == 3
    assert not session.errors
    assert any(text.startswith("Sampling 1/2") and text.endswith("left") for text in heard), heard
    (strip,) = artist.strips(scene)
    assert (Path(strip.filepath).name, strip.frame_final_duration) == ("room_001_uni3c.mp4", 6)
    assert tuple(scene.shotwright.take.size) == (736, 496)


def check_a_saved_project_generates_without_its_photo_and_can_move(given):
    source, project = shutil.copytree(given.room, Path(given.folder, "source")), Path(given.folder, "project")
    given.room = source
    scene = artist.load_room(given)
    scene.frame_end, scene.shotwright.takes_folder, scene.shotwright.resolution = 6, "", "720p"
    project.mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "shot.blend"))
    shutil.rmtree(source)
    bpy.ops.wm.open_mainfile(filepath=str(project / "shot.blend"))
    for _ in range(2):
        bpy.ops.shotwright.generate()
    bpy.ops.wm.save_mainfile()

    moved = project.rename(Path(given.folder, "moved"))
    bpy.ops.wm.open_mainfile(filepath=str(moved / "shot.blend"))
    scene = bpy.context.scene
    assert sorted(path.name for path in moved.glob("shotwright/*.mp4")) == [
        "room_001_previs.mp4",
        "room_002_previs.mp4",
    ]
    assert [strip.channel for strip in artist.strips(scene)] == [1, 2]
    assert len(scene.camera.data.background_images) == 1
    assert tuple(scene.shotwright.take.size) == (1168, 784)
    assert np.abs(artist.rendered(scene, 3, given.folder).astype(int) - artist.true_view(0)).mean() < 2.5


def check_cancel_reaches_the_server_and_leaves_no_file(given):
    scene, session = artist.load_room(given), artist.session()
    scene.frame_end = 2000
    cancelled_before = Path(given.log).read_text().count("cancelled")
    bpy.ops.shotwright.generate(wait=False)
    artist.tick_until(lambda: "drawing" in str(session.progress["shot"]))
    bpy.ops.shotwright.cancel()
    assert (session.activities, session.notes["shot"]) == ({}, "Cancelled.")
    artist.tick_until(lambda: Path(given.log).read_text().count("cancelled") > cancelled_before)
    artist.tick_until(lambda: not list(artist.addon("session").tickets_folder().iterdir()))
    assert not list(Path(given.folder).iterdir())
    assert scene.shotwright.take is None


def check_once_the_servers_state_and_errors_reach_the_panel(given):
    session = artist.session()
    bpy.ops.shotwright.test_connection()
    assert "Connected" in session.notes["server"]
    bpy.context.scene.shotwright.use_geocalib = True
    assert "GeoCalib is not installed" in artist.error_of(artist.load_room, given=given)
    assert "GeoCalib is not installed" in session.errors["set"]
    with artist.use_silent_server():
        assert "No server answers" in artist.error_of(bpy.ops.shotwright.test_connection)


def check_once_a_pasted_pairing_string_is_used_and_kept_nowhere(given):
    address, secret = given.pairing.split("#")
    preferences = artist.addon("preferences").preferences()
    preferences.address = given.pairing
    assert "Pair" in panel_text()
    bpy.ops.shotwright.test_connection()
    assert f"tcp://{preferences.address}" == address
    artist.load_room(given).frame_end = 3
    assert bpy.ops.shotwright.generate() == {"FINISHED"}
    bpy.ops.wm.save_as_mainfile(filepath=f"{given.folder}/shot.blend", compress=False)
    (own,) = Path(bpy.utils.extension_path_user(artist.ADDON), "keys").iterdir()
    saved = Path(given.folder, "shot.blend").read_bytes()
    assert secret.encode() not in saved
    assert own.read_bytes() not in saved
