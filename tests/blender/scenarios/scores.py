"""Scores, the best of several seeds, and the solved camera."""

import shutil

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from tests.blender import artist
from tests.blender.scenarios.arrivals import quit_and_start_again, saved_project
from tests.blender.scenarios.views import panel_text


def board_corner_through(camera, frame):
    scene = bpy.context.scene
    scene.frame_set(frame)
    return np.array(world_to_camera_view(scene, camera, Vector((0.5, 4, 1.7))))[:2] * (480, 320)


def check_once_a_take_keeps_its_score_and_its_solved_camera_lines_up(given):
    scene = artist.load_room(given)
    scene.frame_end = 7
    artist.key_truck(scene, 0.2)
    scene.camera.data.keyframe_insert("lens", frame=1)
    scene.camera.data.lens *= 1.1
    scene.camera.data.keyframe_insert("lens", frame=7)
    assert not bpy.ops.shotwright.add_take_camera.poll()
    bpy.ops.shotwright.generate()
    bpy.ops.wm.save_as_mainfile(filepath=f"{given.folder}/shot.blend")
    bpy.ops.wm.open_mainfile(filepath=f"{given.folder}/shot.blend")
    assert any(text.startswith("Camera followed: ") for text in panel_text() if text)

    bpy.ops.shotwright.add_take_camera()
    solved, designed = bpy.context.view_layer.objects.active, bpy.context.scene.camera
    assert solved != designed
    assert np.abs(board_corner_through(designed, 7) - board_corner_through(designed, 1)).max() > 10
    for frame in (1, 4, 7):  # At 24 fps, these are the model's frames too.
        assert np.abs(board_corner_through(solved, frame) - board_corner_through(designed, frame)).max() < 0.5


def check_once_every_seed_arrives_after_blender_was_closed_and_the_closest_is_shown(given):
    project, scene = saved_project(given), bpy.context.scene
    settings, scene.frame_end, scene.render.resolution_y = scene.shotwright, 1, 60
    settings.engine, settings.steps, settings.best_of = "uni3c", 1, 2
    bpy.ops.shotwright.generate(wait=False)
    artist.tick_until(lambda: [each.is_sent for each in artist.tickets()] == [True, True])
    quit_and_start_again(given)
    bpy.ops.wm.open_mainfile(filepath=str(project / "shot.blend"))
    bpy.ops.shotwright.collect()
    scene = bpy.context.scene
    first, second = artist.takes_of(scene)
    assert [artist.record_of(each).settings.seed for each in (first, second)] == [1024, 1025]

    from msgspec.structs import replace

    for error, wins in ((3e-6, True), (4e-6, False), (2e-6, True)):
        score = artist.addon("worker.records").Score("followed", tracked_share=1, track_error_px=error)
        path = shutil.copy(bpy.path.abspath(first.filepath), f"{given.folder}/off by {error}.mp4")
        ticket = artist.addon("worker.tickets").Ticket(
            "", False, replace(artist.record_of(first), id=str(error), score=score, path=path)
        )
        list(artist.addon("takes.arrivals").receive(artist.addon("worker.messages").TakesSaved([ticket], None)))
        assert (scene.shotwright.take.name == f"off by {error}.mp4") == wins
    bpy.ops.shotwright.choose_take(take="off by 3e-06.mp4")
    assert scene.camera.data.background_images[0].clip.name == "off by 3e-06.mp4"
    assert [strip.mute for strip in artist.strips(scene)][1:] == [False, True]
