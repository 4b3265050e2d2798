from pathlib import Path

import bpy
import numpy as np

from tests import performer
from tests.blender import artist

TO_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


def joint(character, name, frame):
    bpy.context.scene.frame_set(frame)
    return np.array(character.matrix_world @ character.pose.bones[name].head)


def vertices(character, frame):
    bpy.context.scene.frame_set(frame)
    mesh = character.children[0].evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return artist.addon("set_object").read_attribute(mesh, "position", "vector", 3)


def check_an_smplx_character_agrees_with_smplx_even_under_ik(given):
    from shotwright_stage.people.body_file import Shape, load_body
    from shotwright_stage.people.skeleton import JOINT_NAMES, within_parents

    reference = np.load(given.smplx_motion)
    artist.addon("preferences").preferences().smplx_folder = given.smplx
    name = artist.import_motion(given.smplx_motion).name
    bpy.ops.wm.save_as_mainfile(filepath=f"{given.folder}/a.blend")
    bpy.ops.wm.open_mainfile(filepath=f"{given.folder}/a.blend", use_scripts=False)
    character = bpy.data.objects[name]
    assert character.shotwright_character.body_name == "SMPL-X, male"
    differences = np.array([vertices(character, frame) for frame in (1, 2, 3)]) - reference["vertices"] @ TO_Z_UP.T
    assert np.abs(differences - differences[0, 0]).max() < 1e-4  # The clip is shifted to start over the origin.

    before, reach = vertices(character, 2), character.pose.bones["left_elbow"].constraints.new("IK")
    reach.target, reach.chain_count = bpy.data.objects["Light"], 2
    after, bones = vertices(character, 2), [character.pose.bones[each] for each in JOINT_NAMES]
    turns = np.array([bone.matrix.to_3x3() @ bone.bone.matrix_local.to_3x3().transposed() for bone in bones])
    body = load_body(Shape("male", tuple(reference["betas"])), Path(given.smplx))
    assert np.abs(after - before).max() > 0.1
    assert np.abs(after - body.posed(within_parents(turns[None])[0], np.array(bones[0].head))).max() < 1e-4


def check_a_clip_keeps_its_time_and_can_be_read_again_and_chained(given):
    scene = bpy.context.scene
    scene.render.fps, scene.frame_start = 24, 11
    character = artist.import_motion(performer.save_walk(f"{given.folder}/walk.npz", frames=61))
    data = character.shotwright_character
    assert (data.up, data.fps, data.metres_per_unit, data.hands) == ("Y", 30, 1, "flat")
    assert "approximate" in data.colours_name
    assert abs(vertices(character, 11)[:, 2].min()) < 0.03
    np.testing.assert_allclose(joint(character, "pelvis", 59) - joint(character, "pelvis", 11), (0, -2, 0), atol=1e-4)
    data.fps = 60
    bpy.ops.shotwright.read_motion_again()
    assert tuple(character.animation_data.action.frame_range) == (11, 35)

    poses, translations = performer.walk(61)
    poses[:, 0, 1] += 2 * np.pi - 0.5  # Another heading, and quaternions of the other sign.
    poses[:, 17, 2] -= 2 * np.pi
    turned = np.outer(translations[:, 2], (np.sin(-0.5), 0, np.cos(-0.5))) + np.array((5, 1.3, 0))
    np.savez(f"{given.folder}/on.npz", poses=poses, trans=turned, fps=30)
    bpy.ops.shotwright.import_motion(filepath=f"{given.folder}/on.npz", append=True)
    for _ in range(2):
        strips = [track.strips[0] for track in character.animation_data.nla_tracks]
        assert [(strip.frame_start, strip.frame_end) for strip in strips] == [(11, 35), (25, 73)]
        for name, fastest in (("pelvis", 0.1), ("right_wrist", 0.15)):
            path = np.array([joint(character, name, frame) for frame in range(11, 74)])
            assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < fastest
        assert joint(character, "pelvis", 73)[1] < -3
        bpy.ops.shotwright.read_motion_again()
    assert len([each for each in scene.objects if each.type == "ARMATURE"]) == 1
    assert "no pose" in artist.error_of(artist.import_motion, path=f"{given.samples}/motions/meshcapade_no_motion.smpl")


def check_armatures_from_bvh_and_fbx_are_retargeted(given):
    scene, path = bpy.context.scene, Path(given.folder, "a.bvh")
    scene.render.fps, scene.frame_end = 30, 40
    path.write_text(performer.bvh(lambda name: f"mixamorig:{name}"))
    direct = artist.import_motion(path)
    for addon in ("io_anim_bvh", "io_scene_fbx"):
        bpy.ops.preferences.addon_enable(module=addon)
    bpy.ops.import_anim.bvh(filepath=str(path))
    from_bvh = bpy.context.object
    bpy.ops.export_scene.fbx(
        filepath=f"{given.folder}/a.fbx",
        use_selection=True,
        bake_anim_use_nla_strips=False,
        bake_anim_simplify_factor=0,
    )
    bpy.ops.import_scene.fbx(
        filepath=f"{given.folder}/a.fbx", global_scale=0.01, anim_offset=0, automatic_bone_orientation=True
    )
    for source in (from_bvh, next(each for each in bpy.context.selected_objects if each.type == "ARMATURE")):
        bpy.context.view_layer.objects.active = source
        bpy.ops.shotwright.retarget_armature()
        character = bpy.context.view_layer.objects.active
        assert character not in (source, direct)
        for frame in (1, 17, 40):
            for name in ("head", "left_eye_smplhf", "left_wrist", "right_elbow", "right_wrist", "left_foot"):
                assert np.abs(joint(character, name, frame) - joint(direct, name, frame)).max() < 2e-3
            if source == from_bvh:  # The FBX rests in its first frame's pose, so a straight limb's twist is unknown.
                assert np.abs(vertices(character, frame) - vertices(direct, frame)).max() < 2e-3


def check_gvhmrs_camera_sees_the_character_as_it_saw_the_performer(given):
    from bpy_extras.object_utils import world_to_camera_view
    from mathutils import Vector

    scene, path = bpy.context.scene, f"{given.samples}/motions/gvhmr_moving_camera.npz"
    scene.render.fps = 30
    character, solved = artist.import_motion(path), np.load(path)
    character.location, character.rotation_euler.z = (3, 2, 0), 1
    bpy.ops.shotwright.add_solved_camera()
    scene.render.pixel_aspect_y = (
        solved["K_fullimg"][0, 0, 0] / solved["K_fullimg"][0, 1, 1]
    )  # Its pixels are not square.
    camera = next(child for child in character.children if child.type == "CAMERA")
    for frame in (0, 200, 550):
        expected = solved["K_fullimg"][frame] @ (solved["transl_incam"][frame] + (0, -0.35, 0.01))
        x, y, _ = world_to_camera_view(scene, camera, Vector(joint(character, "pelvis", frame + 1)))
        assert np.abs(np.array((1920 * x, 1080 * (1 - y))) - expected[:2] / expected[2]).max() < 0.5


def check_once_cancelling_leaves_no_half_made_character_or_clip(given):
    def cancel_during(stage, operator, **options):
        operator(wait=False, **options)
        artist.tick_until(lambda: stage in str(artist.session().progress))
        bpy.ops.shotwright.cancel(topic="people")

    path, before = performer.save_walk(f"{given.folder}/walk.npz"), len(bpy.context.scene.objects)
    cancel_during("Building the character", bpy.ops.shotwright.import_motion, filepath=path)
    assert len(bpy.context.scene.objects) == before
    character = artist.import_motion(path)
    keyed = tuple(character.animation_data.action.frame_range)
    cancel_during("Keying", bpy.ops.shotwright.read_motion_again)
    assert tuple(character.animation_data.action.frame_range) == keyed
