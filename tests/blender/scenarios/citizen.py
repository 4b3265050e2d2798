"""What any add-on must put up with, and must not lose a take to."""

import shutil
from pathlib import Path

import bpy
import numpy as np

from tests import room
from tests.blender import artist
from tests.blender.scenarios.takes import assert_shows, short_shot
from tests.blender.scenarios.views import panel_text


def listed():
    artist.session().tick()
    return [Path(bpy.path.abspath(each.filepath)).resolve() for each in artist.takes_of(bpy.context.scene)]


def check_undo_loses_no_take_and_a_removed_one_stays_away(given):
    short_shot(given)
    for _ in range(2):
        bpy.ops.ed.undo_push()
    bpy.ops.shotwright.generate(wait=False)
    artist.tick_until(artist.tickets)
    bpy.ops.ed.undo()
    artist.session().wait("shot")
    (path,) = listed()
    bpy.ops.ed.undo_push()

    bpy.ops.ed.undo()
    assert (listed(), bpy.context.scene.shotwright.take) == ([path], None)
    bpy.ops.ed.redo()
    assert listed() == [path] and bpy.context.scene.shotwright.take

    bpy.ops.shotwright.remove_take()
    assert not artist.strips(bpy.context.scene) and not bpy.context.scene.camera.data.background_images
    bpy.ops.shotwright.collect()
    assert not listed() and path.is_file()


def check_the_floor_is_hidden_only_while_a_take_is_shown(given):
    def has_floor():
        return artist.addon("selection").views_of(bpy.context.scene)[0].overlay.show_floor

    short_shot(given)
    for _ in range(2):
        bpy.ops.ed.undo_push()
    bpy.ops.shotwright.generate()
    bpy.ops.ed.undo_push()
    assert not has_floor()
    while bpy.context.scene.shotwright.take:
        bpy.ops.ed.undo()
    assert has_floor()
    bpy.ops.ed.redo()
    assert not has_floor()

    bpy.ops.wm.save_as_mainfile(filepath=f"{given.folder}/a.blend")
    bpy.ops.wm.open_mainfile(filepath=f"{given.folder}/a.blend")
    settings = bpy.context.scene.shotwright
    settings.view = "SET"
    assert has_floor()
    artist.addon("selection").views_of(bpy.context.scene)[0].overlay.show_floor = False  # The artist's own choice.
    for settings.view in ("TAKE", "SET"):
        assert not has_floor()


def check_once_takes_outlast_not_saving_save_as_and_moving(given):
    scene, first, second = short_shot(given), Path(given.folder, "первый"), Path(given.folder, "deep/second")
    scene.shotwright.takes_folder = ""
    bpy.ops.shotwright.generate()  # The file has no folder yet.
    for folder in (first, second):
        folder.mkdir(parents=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(first / "a.blend"))
    bpy.ops.shotwright.generate()
    bpy.ops.wm.open_mainfile(filepath=str(first / "a.blend"))
    expected = [Path.home() / "Shotwright", first / "shotwright"]
    assert [(each.parent, each.name[5:8]) for each in listed()] == list(zip(expected, ("001", "002"), strict=True))

    bpy.ops.shotwright.choose_take(take="room_002_previs.mp4")
    bpy.ops.wm.save_as_mainfile(filepath=str(second / "b.blend"))
    moved = second.rename(Path(given.folder, "moved"))
    bpy.ops.wm.open_mainfile(filepath=str(moved / "b.blend"))
    assert [each.parent for each in listed()] == expected
    assert_shows(artist.rendered(bpy.context.scene, 7, given.folder), 0.4)

    shutil.rmtree(first / "shotwright/records")
    assert "no longer in" in artist.error_of(bpy.ops.shotwright.restore_take)
    assert len(listed()) == 2 and panel_text()


def check_once_a_take_finds_its_scene_whatever_happens_meanwhile(given):
    scene, session = short_shot(given), artist.session()
    set_ = scene.shotwright.set
    bpy.ops.shotwright.generate(wait=False)
    bpy.context.window.scene = other = bpy.data.scenes.new("Other")
    artist.tick_until(artist.tickets)
    scene.name, set_.name = "Renamed", "街"
    scene.collection.objects.link(set_.copy())
    bpy.data.objects.remove(scene.camera)
    session.wait("shot")
    assert (len(artist.takes_of(scene)), artist.takes_of(other), other.sequence_editor) == (1, [], None)

    bpy.context.window.scene = scene
    assert "no camera" in artist.error_of(bpy.ops.shotwright.generate)
    bpy.ops.shotwright.restore_take()
    bpy.ops.shotwright.generate(wait=False)
    artist.tick_until(artist.tickets)
    homes = {each: each.users_collection[0] for each in scene.objects if each.shotwright.uid}
    for each, collection in homes.items():
        collection.objects.unlink(each)
    session.wait("shot")
    assert "its set deleted" in session.notes["shot"] and panel_text()
    homes[set_].objects.link(set_)
    bpy.ops.shotwright.collect()
    assert [each.name for each in listed()] == ["room_001_previs.mp4", "街_002_previs.mp4"]


def check_once_centimetres_give_the_same_shot(given):
    bpy.context.scene.unit_settings.scale_length = 0.01
    scene = short_shot(given, metres=40)
    assert np.allclose(scene.camera.location, (40, 0, 150), atol=0.2)
    bpy.ops.shotwright.generate()
    assert_shows(artist.rendered(scene, 7, given.folder), 0.4)


def check_a_blender_render_with_its_depth_pass_needs_no_server(given):
    scene, path = bpy.context.scene, f"{given.folder}/渲染 1.exr"
    scene.objects["Cube"].scale, scene.objects["Cube"].location.z = (9, 9, 1), -1
    scene.camera.matrix_world = (room.pose() @ artist.FLIP).T.tolist()
    scene.camera.data.lens, scene.view_layers[0].use_pass_z = 36 * room.K[0, 0] / room.WIDTH, True
    render, scene.view_settings.view_transform = scene.render, "Standard"
    render.engine, render.resolution_x, render.resolution_y, render.dither_intensity = "CYCLES", *room.SIZE, 0
    scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.filter_width = 1, False, 0.01
    twin = artist.rendered(scene, 1, given.folder)
    if bpy.app.version >= (5, 0):
        render.image_settings.media_type = "MULTI_LAYER_IMAGE"
    render.image_settings.file_format = "OPEN_EXR_MULTILAYER"
    bpy.data.images["Render Result"].save_render(path)

    scene.shotwright.intrinsics_file = f"{given.room}/K.txt"
    with artist.use_silent_server():
        bpy.ops.shotwright.load_photo(filepath=path)
    set_ = scene.shotwright.set
    assert np.allclose(np.array(scene.camera.matrix_world) @ artist.FLIP, room.pose(), atol=5e-3)
    assert np.abs(artist.world_points(set_)[-room.WIDTH * 100 :, 2]).max() < 0.01
    assert set_.data.attributes["depth"].data[0].value > 9  # The sky is kept.
    photo = np.reshape(set_.shotwright.photo.pixels, (room.HEIGHT, room.WIDTH, 4))[::-1, :, :3]
    assert np.abs(255 * photo - twin).max() < 1.5


def check_every_control_has_a_tooltip_and_a_disabled_button_says_why(given):
    def reasons():
        for name in dir(bpy.ops.shotwright):
            operator = getattr(bpy.ops.shotwright, name)
            assert operator.get_rna_type().description not in ("", "(undocumented operator)"), name
            assert all(each.description for each in operator.get_rna_type().properties[1:] if not each.is_hidden), name
            if not operator.poll():
                yield artist.error_of(operator)

    assert len(disabled := list(reasons())) > 20
    assert not [each for each in disabled if "context is incorrect" in each]
    scene = artist.load_room(given)
    scene.shotwright.engine = "uni3c"
    assert not [each for each in reasons() if "context is incorrect" in each]
    assert panel_text()  # It checks the tooltips of the fields.
