from pathlib import Path

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from tests import performer, room
from tests.blender import artist
from tests.blender.scenarios.views import panel_text, previewed

SIZE = np.array((room.WIDTH, room.HEIGHT))
CORNER = (280, 75)  # of the board, in the photo


def stroke(*pixels):
    return np.resize(np.divide(pixels, np.resize(SIZE, len(pixels))), 4).tolist()


def pick_board():
    assert bpy.ops.shotwright.pick_object(stroke=stroke(180, 60, 300, 250)) == {"FINISHED"}
    return bpy.context.active_object


def drag_corner(**options):
    bpy.ops.shotwright.add_drag(stroke=stroke(*CORNER, 290, 40), **options)
    return bpy.context.active_object


def box_of(picture):
    rows, columns = np.nonzero(room.is_red(picture))
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def board_box(at):
    return stroke(*box_of(room.trace(room.pose(), board_at=at)[0]))


def traced():
    bpy.ops.shotwright.trace_paths()
    return artist.session().paths


def on_screen(scene, point, size):
    x, y, _ = world_to_camera_view(scene, scene.camera, Vector(point))
    return np.array((x, 1 - y)) * size


def check_tracks_and_boxes_are_where_blender_projects_them(given):
    scene = artist.load_room(given)
    scene.frame_end, set_ = 25, scene.shotwright.set
    drag, board = drag_corner(), pick_board()
    assert drag.parent == board
    bpy.ops.shotwright.add_pin(stroke=stroke(60, 250))
    pin = bpy.context.active_object
    for kind in ("orbit", "zoom", "handheld"):
        bpy.ops.shotwright.add_move(kind=kind)
    set_.shotwright.tilt += 0.05
    bpy.ops.shotwright.key_box(stroke=board_box((1, 1)), frame=25)
    board.keyframe_insert("rotation_euler", frame=1)
    board.rotation_euler = (0.1, 0.2, 0.5)
    board.keyframe_insert("rotation_euler", frame=25)
    drag.empty_display_size = 0.01

    paths, kinds = traced(), artist.addon("action.overlay").Kind
    tracks, K = paths.tracks, np.diag([*np.divide(paths.size, SIZE), 1]) @ room.K
    scene.frame_set(1)

    def local_points(owner, kind):
        """The room's true points under the tracks' starts."""
        for start in tracks.positions[0, tracks.kinds == kind][::4]:
            one_pixel = K - np.outer((*(start - 0.5), 0), (0, 0, 1))
            seen = np.linalg.solve(K, (*start, 1)) * room.trace(room.pose(), one_pixel, (1, 1))[1].item()
            yield owner.matrix_world.inverted() @ set_.matrix_world @ Vector(seen * (1, -1, -1))

    groups = [
        (owner, kind, list(local_points(owner, kind))) for owner, kind in ((set_, kinds.CAMERA), (board, kinds.OBJECT))
    ]
    groups += [(drag, kinds.DRAG, [Vector()]), (pin, kinds.PIN, [Vector()])]
    worst = 0
    for at, time in enumerate(paths.times):
        scene.frame_set(int(time), subframe=time % 1)
        for owner, kind, points in groups:
            expected = [on_screen(scene, owner.matrix_world @ point, paths.size) for point in points]
            worst = max(worst, np.linalg.norm(tracks.positions[at, tracks.kinds == kind][::4] - expected, axis=1).max())
    print(f"Largest error: {worst:.3f} px")
    assert worst < 0.5
    assert np.linalg.norm(tracks.positions[-1] - tracks.positions[0], axis=1).mean() > 50

    assert not paths.is_stale
    pin.location.x += 1
    bpy.context.view_layer.update()
    assert "Update Paths" in panel_text()


def check_drawn_boxes_key_an_object_that_survives_saving_and_a_new_origin(given):
    scene = artist.load_room(given)
    board, places = pick_board(), {40: (1.2, 0.5), 120: (-1, 2.5)}
    np.testing.assert_allclose([*board.location, *board.dimensions], (0, 4, 0.85, 1, 0, 1.7), atol=0.06)
    bpy.ops.shotwright.key_box(stroke=board_box(places[120]), depth="GROUND")
    scene.frame_set(40)
    bpy.ops.shotwright.key_box(stroke=board_box(places[40]))
    keys = np.array(
        [
            [key.co.y for key in curve.keyframe_points]
            for curve in artist.addon("curves").curves_of(board, "location").values()
        ]
    ).T
    np.testing.assert_allclose(keys[:, :2] - (0, 4), [(0, 0), *places.values()], atol=0.12)
    scene.frame_set(75)
    spline = artist.addon("action.operators").placing.catmull_rom(np.array([1.0, 40, 120]), keys, np.array([75]))
    np.testing.assert_allclose(board.location, spline[0], atol=1e-4)

    artist.key_truck(scene, 0.6)
    bpy.ops.wm.save_as_mainfile(filepath=f"{given.folder}/shot.blend")
    bpy.ops.wm.open_mainfile(filepath=f"{given.folder}/shot.blend")
    scene = bpy.context.scene
    scene.shotwright.view = "PREVIEW"
    scene.frame_set(120)
    picture, holes = previewed()
    truth = room.trace(room.pose((0.6, 0, 1.5)), board_at=places[120])[0]
    assert room.overlap(room.is_red(picture), room.is_red(truth)) > 0.85
    assert holes > 0.15

    board = bpy.context.active_object
    board.animation_data_clear()
    scene.cursor.location = (0.5, 4, 0)
    bpy.ops.object.origin_set(type="ORIGIN_CURSOR")
    assert np.abs(previewed()[0].astype(int) - picture).mean() < 0.1
    bpy.ops.object.transform_apply()
    assert "transform was applied" in artist.error_of(bpy.ops.shotwright.generate)
    bpy.data.objects.remove(board)
    assert room.overlap(room.is_red(previewed()[0]), room.is_red(artist.true_view(0.6))) > 0.9


def check_a_box_locked_to_the_screen_stays_there_even_with_a_new_camera(given):
    scene = artist.load_room(given)
    scene.frame_end, board = 13, pick_board()
    bpy.ops.shotwright.lock_to_screen()
    bpy.ops.shotwright.rebase_camera()
    for kind, direction in (("truck", "left"), ("pan", "left"), ("zoom", "in")):
        bpy.ops.shotwright.add_move(kind=kind, direction=direction)
    boxes = traced().tracks.boxes[:, 0, :4]
    assert np.abs(boxes - boxes[0]).max() < 0.5
    np.testing.assert_allclose(boxes[0] / np.tile(traced().size, 2), board_box((0, 0)), atol=0.01)
    bpy.context.view_layer.objects.active = board
    bpy.ops.shotwright.lock_to_screen()
    unlocked = traced().tracks.boxes[:, 0, :4]
    assert np.abs(unlocked[0] - boxes[0]).max() < 0.5 < 50 < np.abs(unlocked[-1] - boxes[-1]).max()


def design_long_shot(given):
    scene = artist.load_room(given)
    scene.render.fps, scene.frame_start, scene.frame_end = 16, 0, 240
    scene.frame_set(0)
    bpy.ops.shotwright.add_move(kind="truck", direction="right", distance=0.6, first=0, last=160)
    bpy.ops.shotwright.add_move(kind="pan", direction="left", angle=np.radians(6), first=100, last=240)
    pick_board()
    bpy.ops.shotwright.key_box(stroke=board_box((-1, 1)), frame=120)
    return scene, drag_corner(frame=240)


def check_once_a_long_designed_shot_runs_on_previs_and_on_tiny_checkpoints(given):
    scene, drag = design_long_shot(given)
    bpy.ops.shotwright.generate()
    shown = artist.rendered(scene, 240, given.folder)
    truth = room.trace(room.pose((0.6, 0, 1.5), pan=6), board_at=(-1, 1))[0]
    assert room.overlap(room.is_red(shown)[130:], room.is_red(truth)[130:]) > 0.9
    x, y = on_screen(scene, drag.matrix_world.translation, SIZE).astype(int)
    assert room.is_red(shown)[y, x]
    assert y < box_of(truth)[1] - 15
    assert np.abs(shown.astype(int) - truth)[:, 330:400].mean() < 5

    scene.shotwright.engine, scene.shotwright.steps, scene.shotwright.guidance = "uni3c", 1, 1
    assert "Steered by: camera and tracks" in panel_text()
    artist.addon("shot_reading").AREAS["480p"] = 96 * 64  # Two cores would take many minutes over the real size.
    scene.shotwright.grow_set = False
    bpy.ops.shotwright.generate()
    assert (Path(scene.shotwright.take.filepath).name, scene.shotwright.take.frame_duration) == (
        "room_002_uni3c.mp4",
        241,
    )

    artist.import_motion(performer.save_walk(f"{given.folder}/walk.npz"))
    assert any("RealisDance, which animates the people, has no track input" in text for text in panel_text())


def check_extend_keeps_a_take_and_a_clips_motion_makes_another(given):
    scene = artist.load_room(given)
    scene.frame_end = 13
    artist.key_truck(scene, 0.3)
    bpy.ops.shotwright.generate()
    assert not bpy.ops.shotwright.extend.poll()
    scene.frame_end = 25
    for frame, x in ((1, -1), (13, 0.4), (25, 0.6)):
        scene.camera.location.x = x
        scene.camera.keyframe_insert("location", frame=frame)
    assert "not where the take left it" in artist.error_of(bpy.ops.shotwright.extend)
    scene.camera.location.x = 0.3
    scene.camera.keyframe_insert("location", frame=13)
    bpy.ops.shotwright.extend()
    assert scene.shotwright.take.frame_duration == 25
    for frame, x in ((1, 0), (13, 0.3), (25, 0.6)):
        assert (
            room.overlap(room.is_red(artist.rendered(scene, frame, given.folder)), room.is_red(artist.true_view(x)))
            > 0.9
        )

    scene.frame_end = 100
    bpy.ops.shotwright.transfer_motion(filepath=scene.shotwright.take.filepath)
    assert scene.shotwright.take.frame_duration == 25
    assert room.overlap(room.is_red(artist.rendered(scene, 13, given.folder)), room.is_red(artist.true_view(0.3))) > 0.8
