"""The shot check and its fixes, stand-ins, and erasing points."""

from pathlib import Path

import bpy
import numpy as np

from tests import performer, room
from tests.blender import artist
from tests.blender.scenarios.views import panel_text, previewed


def findings():
    return [note.finding.kind for note in artist.session().report.notes]


def fix(kind):
    bpy.ops.shotwright.fix_finding(index=findings().index(kind))


def markers(scene):
    return {each.name: each.frame for each in scene.timeline_markers}


def check_once_a_bad_move_is_marked_stops_generate_and_is_fixed(given):
    scene = artist.load_room(given)
    scene.timeline_markers.new("Mine", frame=3)
    scene.frame_end, scene.shotwright.engine, scene.camera.location.x = 48, "uni3c", 0.1
    bpy.ops.shotwright.add_move(kind="dolly", direction="in", distance=5, easing="linear")
    with artist.use_silent_server():
        bpy.ops.shotwright.generate(checked=True)
        assert "was not sent" in artist.session().notes["shot"] and not list(Path(given.folder).iterdir())
        assert {"off-photo", "through"} <= set(findings())
        assert abs(markers(scene)["Check: Camera through the set"] - 40) <= 1  # The board is 4.06 m along its axis.
        assert {"Rebase onto Photo", "Shorten the Move"} <= set(panel_text())
        fix("off-photo")
        fix("through")
    assert (findings(), markers(scene)) == ([], {"Mine": 3})
    scene.frame_set(48)
    assert 1.5 < scene.camera.location.y < 4

    artist.addon("preferences").preferences().address = given.server
    scene.camera.animation_data_clear()
    bpy.context.view_layer.update()
    scene.frame_end, scene.shotwright.steps, scene.render.resolution_y = 1, 1, 60
    for takes in (0, 1):  # Once told, the artist may go on.
        bpy.ops.shotwright.generate(checked=True)
        assert len(artist.takes_of(scene)) == takes


def check_a_character_is_put_on_the_ground_and_followed(given):
    character = artist.import_motion(performer.save_walk(f"{given.folder}/walk.npz"))
    scene = artist.load_room(given)
    scene.frame_end, character.location, character.rotation_euler.z = 48, (1.8, 5, 0.5), np.pi / 2
    bpy.ops.shotwright.check_shot()
    assert findings() == ["floats", "leaves"]
    character.location.z = 0.6
    bpy.context.view_layer.update()
    assert "Check it again" in artist.error_of(bpy.ops.shotwright.fix_finding)
    bpy.ops.shotwright.check_shot()
    fix("floats")
    assert abs(character.location.z) < 0.03
    fix("leaves")
    assert not {"floats", "leaves"} & set(findings())
    scene.shotwright.view = "TAKE"
    bpy.context.view_layer.update()
    assert "Check Again" not in panel_text()
    scene.frame_end += 1
    assert "Check Again" in panel_text()


def check_a_stand_in_shows_in_the_preview_and_the_take(given):
    def is_magenta(picture):
        return (picture[..., 1] < 50) & (picture[..., 0] > 90) & (picture[..., 2] > 90)

    scene = artist.load_room(given)
    assert "Select a mesh" in artist.error_of(bpy.ops.shotwright.use_as_stand_in)
    bpy.ops.mesh.primitive_cube_add(location=(0, 3, 0.85))
    box, scene.frame_end, scene.shotwright.view = bpy.context.object, 7, "PREVIEW"
    box.scale, material = (0.5, 0.001, 0.85), bpy.data.materials.new("Magenta")
    box.data.materials.append(material)
    material.diffuse_color = 1, 0, 1, 1
    for frame, box.location.x in ((1, 0), (7, 0.6)):
        box.keyframe_insert("location", frame=frame)
    scene.frame_set(7)
    assert not is_magenta(previewed()[0]).any()
    bpy.ops.shotwright.use_as_stand_in()
    expected = room.is_red(room.trace(room.pose(), board_at=(0.6, -1))[0])
    assert (overlap := room.overlap(is_magenta(previewed()[0]), expected)) > 0.95, overlap
    bpy.ops.shotwright.generate()
    assert room.overlap(is_magenta(artist.rendered(scene, 7, given.folder)), expected) > 0.95
    box.modifiers.new("Wave", "WAVE")
    assert "changes shape" in artist.error_of(bpy.ops.shotwright.generate)


def check_erased_points_become_holes(given):
    scene = artist.load_room(given)
    scene.frame_current, scene.shotwright.view = 2, "PREVIEW"
    before, graph = artist.world_points(scene.shotwright.set), bpy.context.evaluated_depsgraph_get()
    view = np.ravel(scene.camera.calc_matrix_camera(graph, x=480, y=320) @ scene.camera.matrix_world.inverted())
    assert "no points" in artist.error_of(bpy.ops.shotwright.erase_points, box=(-2, -2, 2, 2), view=view)
    bpy.ops.shotwright.erase_points(box=(-0.5, 1, -1, 0), view=view)
    kept = np.ones((320, 480), bool)
    kept[:160, :120] = False
    assert np.array_equal(artist.world_points(scene.shotwright.set), before[kept.ravel()])
    assert room.overlap((previewed()[0] == 127).all(2), ~kept) > 0.93
