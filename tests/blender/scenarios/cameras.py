import itertools

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from tests.blender import artist


def added(name, data=None):
    new = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(new)
    return new


def check_our_projection_is_blenders(given):
    scene, random, framing = artist.load_room(given), np.random.default_rng(0), artist.addon("framing")
    set_, camera, render, parent = scene.shotwright.set, scene.camera, scene.render, added("Rig")
    camera.parent = parent
    fits, shapes = ("AUTO", "HORIZONTAL", "VERTICAL"), ((1920, 1080), (700, 1100), (1000, 1000), (1000, 900))
    worst = 0
    for fit, shape, aspect, scale in itertools.product(
        fits, shapes, ((1, 1), (2, 1), (1, 1.33)), ((1, 1, 1), (0.01,) * 3, (3, 0.7, 1.4))
    ):
        lens = camera.data
        lens.sensor_fit, lens.lens, parent.scale = fit, random.uniform(12, 200), scale
        lens.sensor_width, lens.sensor_height = random.uniform(10, 50, 2)
        lens.shift_x, lens.shift_y = random.uniform(-0.4, 0.4, 2)
        render.resolution_x, render.resolution_y, render.pixel_aspect_x, render.pixel_aspect_y = *shape, *aspect
        set_.scale = (random.uniform(0.5, 2),) * 3
        for moved in (parent, camera):
            moved.location, moved.rotation_euler = random.uniform(-2, 2, (2, 3))

        K, w2c = framing.current_camera(scene, set_)
        assert np.allclose(w2c[:3, :3] @ w2c[:3, :3].T, np.eye(3), atol=1e-6)
        size = np.array(framing.shot_size(scene))
        projection = camera.calc_matrix_camera(
            bpy.context.evaluated_depsgraph_get(), x=shape[0], y=shape[1], scale_x=aspect[0], scale_y=aspect[1]
        )
        for pixel in random.random((6, 2)) * size:
            in_camera = np.linalg.solve(K, [*pixel, 1]) * random.uniform(1, 20)
            point = set_.matrix_world @ Vector((artist.FLIP @ np.linalg.solve(w2c, [*in_camera, 1]))[:3])
            clip = projection @ camera.matrix_world.normalized().inverted() @ point.to_4d()
            for x, y in (world_to_camera_view(scene, camera, point)[:2], (np.array(clip.xy) / clip.w + 1) / 2):
                worst = max(worst, np.abs((x, 1 - y) * size - pixel).max())
    print(f"Worst disagreement: {worst:.4f} px")
    assert worst < 0.1


def make_keys_linear():
    for action in bpy.data.actions:
        holder = action if hasattr(action, "fcurves") else action.layers[0].strips[0].channelbags[0]
        for curve in holder.fcurves:
            for key in curve.keyframe_points:
                key.interpolation = "LINEAR"


def sampled(scene):
    from shotwright_stage.conform import sample_times

    framing = artist.addon("framing")
    times = sample_times(scene.frame_start, scene.frame_end, framing.frame_rate(scene))
    sampler = artist.addon("sampling").sample(
        scene.session_uid, times, "", lambda at: framing.current_camera(at, at.shotwright.set)
    )
    try:
        while True:
            next(sampler)
    except StopIteration as done:
        return done.value


def check_the_camera_is_sampled_by_time_at_any_frame_rate(given):
    scene = artist.load_room(given)
    camera, rig, start = scene.camera, added("Rig"), scene.camera.data.lens
    camera.constraints.new("COPY_LOCATION").target = rig
    for fps, base in ((12, 1), (24, 1), (25, 1), (30, 1.001), (60, 1)):
        scene.render.fps, scene.render.fps_base = fps, base
        scene.frame_start, scene.frame_end = 11, 10 + 2 * fps
        for animated in (rig, camera.data):
            animated.animation_data_clear()
        for seconds in (0, 10):  # A metre and a millimetre each second.
            rig.location, camera.data.lens = (seconds, 0, 1.5), start + seconds
            rig.keyframe_insert("location", frame=11 + seconds * fps / base)
            camera.data.keyframe_insert("lens", frame=11 + seconds * fps / base)
        make_keys_linear()
        scene.frame_set(17)
        K, w2c = map(np.array, zip(*sampled(scene), strict=True))
        assert (len(K), scene.frame_current) == (33, 17)
        assert np.allclose(np.linalg.inv(w2c)[:, 0, 3], np.arange(33) / 16, atol=1e-3)
        assert np.allclose(K[:, 0, 0] / K[0, 0, 0], 1 + np.arange(33) / 16 / start, atol=1e-4)


def check_a_camera_on_a_path_keeps_tracking_the_pivot(given):
    scene = artist.load_room(given)
    camera, pivot = scene.camera, scene.shotwright.set.shotwright.pivot
    bpy.ops.curve.primitive_bezier_circle_add(radius=4, location=(0, 4, 1.5))
    camera.location = (0, 0, 0)
    follow = camera.constraints.new("FOLLOW_PATH")
    follow.target, follow.use_fixed_location = bpy.context.object, True
    for frame, follow.offset_factor in ((1, 0), (120, 0.25)):
        follow.keyframe_insert("offset_factor", frame=frame)
    camera.constraints.new("TRACK_TO").target = pivot
    cameras = sampled(scene)
    for K, w2c in cameras:
        seen = K @ w2c[:3] @ (0, 0, -pivot.location.z, 1)
        assert np.allclose(seen[:2] / seen[2], K[:2, 2], atol=0.1)
    travel = np.linalg.inv(cameras[0][1])[:3, 3] - np.linalg.inv(cameras[-1][1])[:3, 3]
    assert abs(np.linalg.norm(travel) - 4 * np.sqrt(2)) < 0.05


def check_cameras_that_the_model_cannot_follow_are_refused(given):
    scene = artist.load_room(given)
    scene.frame_set(5)
    scene.camera.data.type = "ORTHO"
    assert "perspective" in artist.error_of(bpy.ops.shotwright.generate)
    scene.camera.data.type, scene.camera.scale.x = "PERSP", -1
    assert "mirrored" in artist.error_of(bpy.ops.shotwright.generate)
    assert scene.frame_current == 5
