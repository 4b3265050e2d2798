from pathlib import Path

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view

from tests import performer
from tests.blender import artist


def on_screen(scene, character, frame, bone="pelvis"):
    """Column and row, as shares of the picture."""
    scene.frame_set(frame)
    x, y, _ = world_to_camera_view(scene, scene.camera, character.matrix_world @ character.pose.bones[bone].head)
    return np.array([x, 1 - y])


def clay_in(picture):
    red, green, blue = picture.astype(int).transpose(2, 0, 1)
    return (np.abs(red - 1.1 * green) < 10) & (np.abs(blue - 0.9 * green) < 10) & (red > blue + 12)


def check_what_the_artist_does_to_a_character_is_previewed_followed_and_generated(given):
    scene, session = artist.load_room(given), artist.session()
    scene.frame_end = 19
    character = artist.import_motion(performer.save_walk(f"{given.folder}/walk.npz"))
    assert "no person 1" in session.notes["people"]
    assert abs(character.matrix_world.translation.z) < 0.01
    character.location.x, character.location.y = -1.3, 4.5
    for frame, character.delta_location.x in ((1, 0), (19, 1.0)):
        character.keyframe_insert("delta_location", frame=frame)
    character.children[0].modifiers.new("Smooth", "SUBSURF").levels = 1

    scene.shotwright.view = "PREVIEW"
    x, y = on_screen(scene, character, 19, "left_knee")
    artist.tick_until(lambda: not session.preview.waiting)
    preview = session.preview.render
    assert preview[int(y * preview.shape[0]), int(x * preview.shape[1])].argmax() == 2  # The left leg is blue.

    def middle_of_figure(frame):
        clay = clay_in(artist.rendered(scene, frame, given.folder))
        return np.median(np.argwhere(clay), axis=0)[1] / clay.shape[1]

    bpy.ops.shotwright.generate()
    assert abs(middle_of_figure(1) - on_screen(scene, character, 1)[0]) < 0.02
    assert abs(middle_of_figure(19) - on_screen(scene, character, 19)[0]) < 0.02
    assert middle_of_figure(19) > middle_of_figure(1) + 0.1

    start = on_screen(scene, character, 1)
    for _ in range(2):
        bpy.ops.shotwright.follow_character()
    assert np.abs(on_screen(scene, character, 1) - start).max() < 1e-4
    assert np.abs(on_screen(scene, character, 19) - start).max() < 0.04
    followed = scene.camera.matrix_world.translation.copy()
    artist.key_truck(scene, 0.3)
    scene.frame_set(19)
    np.testing.assert_allclose(scene.camera.matrix_world.translation - followed, (0.3, 0, 0), atol=1e-4)
    bpy.ops.shotwright.stop_following()
    assert not scene.camera.constraints
    assert not [each for each in bpy.data.objects if "Follow" in each.name]

    character.hide_render = True
    bpy.ops.shotwright.generate()
    assert clay_in(artist.rendered(scene, 1, given.folder)).mean() < 1e-3


def check_once_that_a_character_is_imported_with_no_server(given):
    with artist.use_silent_server():
        artist.load_room(given)
        character = artist.import_motion(performer.save_walk(f"{given.folder}/walk.npz"))
    assert "No server answers" in artist.session().notes["people"]
    assert character.matrix_world.translation.y > 2


def check_once_that_the_street_photos_person_performs_under_an_orbit(given):
    scene = bpy.context.scene
    bpy.ops.shotwright.load_photo(filepath=f"{given.samples}/photos/person_street.png")
    character = artist.import_motion(f"{given.samples}/motions/cmu_131_03.bvh")
    assert "person 1" in artist.session().notes["people"]
    # She stands just right of the middle, from 24% to 90% of the way down.
    assert np.abs(on_screen(scene, character, 1) - (0.56, 0.53)).max() < 0.03
    assert abs(on_screen(scene, character, 1, "left_foot")[1] - 0.89) < 0.025

    scene.frame_end, pivot = 7, scene.shotwright.set.shotwright.pivot
    crane = bpy.data.objects.new("Crane", None)
    scene.collection.objects.link(crane)
    crane.location = pivot.matrix_world.translation
    bpy.context.view_layer.update()
    orbit = scene.camera.constraints.new("CHILD_OF")
    orbit.target, orbit.inverse_matrix = crane, crane.matrix_world.inverted()
    for frame, crane.rotation_euler.z in ((1, 0), (7, 0.3)):
        crane.keyframe_insert("rotation_euler", frame=frame)
    bpy.ops.shotwright.generate()
    for frame in (1, 7):
        picture, (x, y) = artist.rendered(scene, frame, given.folder), on_screen(scene, character, frame, "spine1")
        assert clay_in(picture)[int(y * picture.shape[0]), int(x * picture.shape[1])]
    scene.shotwright.engine, scene.shotwright.steps = "uni3c", 1
    bpy.ops.shotwright.generate()
    assert Path(scene.shotwright.take.filepath).name == "person_street_002_uni3c.mp4"
