import json
import math
from pathlib import Path

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from tests import room
from tests.blender import artist


def seen(scene, points, frames):
    """[frames, points, 2]: where Blender puts them, in the photo's pixels."""
    places = []
    for frame in frames:
        scene.frame_set(frame)
        places.append([world_to_camera_view(scene, scene.camera, Vector(point))[:2] for point in points])
    return np.array(places) * (room.WIDTH, -room.HEIGHT) + (0, room.HEIGHT)


def key_frames(camera):
    return sorted(artist.addon("moves.keying").keyed_frames(camera))


def worst_pixels(scene, cameras, frames):
    """Against cameras in the photo's frame."""
    in_photo = np.array([(0, 0, 4, 1), (1, 0.5, 3, 1), (-2, -1, 7, 1)])
    world = in_photo @ (np.array(scene.shotwright.set.matrix_world) @ artist.FLIP).T
    expected = in_photo @ (cameras.K @ cameras.w2c[:, :3]).swapaxes(1, 2)
    return np.abs(seen(scene, world[:, :3], frames) - expected[..., :2] / expected[..., 2:]).max()


def as_on_the_command_line(scene, *texts, frames=81):
    from shotwright_stage.cameras import Cameras
    from shotwright_stage.moves.move import Move
    from shotwright_stage.moves.path import cameras_for

    pivot = -scene.shotwright.set.shotwright.pivot.location.z
    return cameras_for([Move.parse(text) for text in texts], Cameras.still(room.K, frames), pivot, room.pose()[2, :3])


def check_moves_mix_into_a_few_keys_that_match_the_command_line(given):
    scene, add = artist.load_room(given), bpy.ops.shotwright.add_move
    scene.render.fps, scene.frame_start, scene.frame_end = 16, 0, 80
    add(kind="truck", direction="right", distance=0.5)
    assert key_frames(scene.camera) == [0, 80]
    add(kind="orbit", direction="left", angle=math.radians(30), first=20, last=70, easing="out", radius=3)
    add(kind="dolly-zoom", distance=1, first=40)
    texts = ["truck-right:0.5", "orbit-left:30,frames=20-70,ease=out,radius=3", "dolly-zoom:1,frames=40-80"]
    assert {20, 40, 70} <= set(key_frames(scene.camera))
    assert len(key_frames(scene.camera)) <= 10
    assert worst_pixels(scene, as_on_the_command_line(scene, *texts), range(81)) < 0.5

    for mode, options, text in (
        ("QUATERNION", {"kind": "uni3c", "direction": "swing1"}, "swing1"),
        ("XYZ", {"kind": "uni3c", "d_phi": 20, "focal_length": 1.3}, "uni3c,d_phi=20,focal_length=1.3"),
        ("YXZ", {"kind": "handheld"}, "handheld"),
    ):
        scene.frame_set(0)
        for animated in (scene.camera, scene.camera.data):
            animated.animation_data_clear()
        pose = scene.camera.matrix_basis.copy()
        scene.camera.rotation_mode, scene.camera.matrix_basis = mode, pose
        add(**options)
        assert worst_pixels(scene, as_on_the_command_line(scene, text), range(81)) < 0.5
        assert len(key_frames(scene.camera)) < 25
    assert "passes the subject" in artist.error_of(add, kind="dolly-zoom", distance=50)


def check_a_move_keeps_the_artists_keys_and_the_subjects_size(given):
    scene = artist.load_room(given)
    artist.key_truck(scene, 0.4)
    subject = scene.shotwright.set.shotwright.pivot.matrix_world.translation
    ends, frames = [subject - Vector((0.2, 0, 0)), subject + Vector((0.2, 0, 0))], range(1, 121)
    before = seen(scene, ends, frames)
    bpy.ops.shotwright.add_move(kind="dolly-zoom", distance=2, first=50, last=100)
    after = seen(scene, ends, frames)
    assert key_frames(scene.camera)[:: len(key_frames(scene.camera)) - 1] == [1, 120]
    assert np.abs(after - before)[:50].max() < 0.5
    assert np.abs(np.ptp(after[..., 0], axis=1) / np.ptp(before[..., 0], axis=1) - 1).max() < 0.01
    assert scene.camera.data.lens < 20


def check_a_camera_from_elsewhere_is_noticed_and_rebased(given):
    scene, session = artist.load_room(given), artist.session()
    scene.render.fps, scene.frame_start, scene.frame_end = 16, 0, 80
    bpy.ops.shotwright.add_move(kind="orbit", direction="right", angle=0.4)
    bpy.ops.shotwright.add_move(kind="zoom", direction="in", factor=1.5)
    wanted = as_on_the_command_line(scene, f"orbit-right:{math.degrees(0.4)}", "zoom-in:1.5")
    scene.frame_set(30)
    session.tick()
    assert not session.opening.is_off_photo

    # The same move, in another world ten times as large, and with no keys of its own.
    stranger, rig = scene.camera.copy(), bpy.data.objects.new("Rig", None)
    foreign = bpy.data.objects.new("Foreign", scene.camera.data)
    for each in (stranger, rig, foreign):
        scene.collection.objects.link(each)
    rig.location, rig.rotation_euler, rig.scale = (9, 8, 7), (1, 2, 3), (10, 10, 10)
    stranger.parent, foreign.constraints.new("COPY_TRANSFORMS").target, scene.camera = rig, stranger, foreign
    session.tick()
    assert session.opening.is_off_photo
    assert scene.frame_current == 30
    bpy.ops.shotwright.rebase_camera(scale=0.1)
    session.tick()
    assert not session.opening.is_off_photo
    assert (scene.camera.name, len(foreign.constraints)) == ("Foreign Rebased", 1)
    assert worst_pixels(scene, wanted, range(81)) < 0.5
    assert len(key_frames(scene.camera)) < 10

    presets = np.load(Path(__file__).parents[2] / "data/presets.npz")
    info = {"intrinsic": room.K.tolist(), "extrinsic": presets["free4"].tolist(), "width": 480, "height": 320}
    Path(given.folder, "cam_info.json").write_text(json.dumps(info))
    scene.render.fps = 32
    bpy.ops.shotwright.import_camera(filepath=f"{given.folder}/cam_info.json")
    assert worst_pixels(scene, as_on_the_command_line(scene, "free4").take(np.arange(40)), range(0, 80, 2)) < 0.5
    assert "not a .json" in artist.error_of(bpy.ops.shotwright.import_camera, filepath=f"{given.room}/K.txt")


def check_once_cameras_from_fbx_alembic_and_the_tracker_are_rebased(given):
    scene = artist.load_room(given)
    scene.render.fps, scene.frame_start, scene.frame_end = 16, 1, 21
    bpy.ops.shotwright.add_move(kind="orbit", direction="right", angle=0.4)
    wanted, own = as_on_the_command_line(scene, f"orbit-right:{math.degrees(0.4)}", frames=21), scene.camera
    stranger = own.copy()
    scene.collection.objects.link(stranger)
    stranger.parent = None
    bpy.ops.object.select_all(action="DESELECT")
    stranger.select_set(True)
    bpy.ops.export_scene.fbx(
        filepath=f"{given.folder}/a.fbx",
        use_selection=True,
        bake_anim_use_all_actions=False,
        bake_anim_use_nla_strips=False,
        bake_anim_simplify_factor=0,
    )
    bpy.ops.wm.alembic_export(filepath=f"{given.folder}/a.abc", selected=True)
    for load in (
        lambda: bpy.ops.import_scene.fbx(filepath=f"{given.folder}/a.fbx", anim_offset=0),
        lambda: bpy.ops.wm.alembic_import(filepath=f"{given.folder}/a.abc", set_frame_range=False),
    ):
        before = set(scene.objects)
        load()
        (scene.camera,) = (each for each in set(scene.objects) - before if each.type == "CAMERA")
        bpy.ops.shotwright.rebase_camera()
        assert worst_pixels(scene, wanted, range(1, 22)) < 0.5

    scene.camera, travel = solved_camera(scene, own, given.folder)
    bpy.ops.shotwright.rebase_camera(scale=travel(own) / travel(scene.camera))
    assert worst_pixels(scene, wanted, range(1, 22)) < 0.5


def solved_camera(scene, true_camera, folder):
    """Blender's tracker solves it from markers, in a world of its own choosing."""
    from PIL import Image

    for frame in range(1, 22):
        Image.new("RGB", (room.WIDTH, room.HEIGHT)).save(f"{folder}/plate{frame:02}.png")
    scene.active_clip = clip = bpy.data.movieclips.load(f"{folder}/plate01.png")
    clip.tracking.camera.sensor_width, clip.tracking.camera.focal_length = 36, true_camera.data.lens
    clip.tracking.objects[0].keyframe_a, clip.tracking.objects[0].keyframe_b = 1, 21
    points = np.random.default_rng(0).uniform((-1, 3, 0), (1, 6, 1.7), (20, 3))
    tracks = [clip.tracking.tracks.new(frame=1) for _ in points]
    for frame in range(1, 22):
        scene.frame_set(frame)
        for track, point in zip(tracks, points, strict=True):
            track.markers.insert_frame(frame, co=world_to_camera_view(scene, true_camera, Vector(point))[:2])
    area = bpy.context.screen.areas[0]
    area.type = "CLIP_EDITOR"
    area.spaces.active.clip = clip
    scene.camera = solved = bpy.data.objects.new("Solved", bpy.data.cameras.new("Solved"))
    scene.collection.objects.link(solved)
    solved.constraints.new("CAMERA_SOLVER")
    with bpy.context.temp_override(area=area):
        bpy.ops.clip.solve_camera()

    def travel(camera):
        places = [scene.frame_set(frame) or camera.matrix_world.translation.copy() for frame in (1, 21)]
        return (places[1] - places[0]).length

    return solved, travel
