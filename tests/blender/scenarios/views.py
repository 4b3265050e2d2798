import functools
import inspect
import sys
from types import SimpleNamespace

import bpy
import gpu
import numpy as np
from mathutils import Matrix

from tests import performer, room
from tests.blender import artist


def previewed():
    session = artist.session()
    artist.tick_until(lambda: not session.preview.waiting)
    assert not session.preview.error, session.preview.error
    from PIL import Image

    picture = Image.fromarray(session.preview.render).resize((room.WIDTH, room.HEIGHT), Image.Resampling.NEAREST)
    return np.asarray(picture), session.preview.hole_share


def check_the_preview_follows_the_frame_with_no_server(given):
    with artist.use_silent_server():
        scene = artist.load_room(given)
        artist.key_truck(scene, 0.5)
        scene.shotwright.view = "PREVIEW"
        scene.frame_set(1)
        picture, holes = previewed()
        assert holes == 0
        assert np.abs(picture.astype(int) - artist.true_view(0)).mean() < 1
        scene.frame_set(scene.frame_end)
        picture, holes = previewed()
    assert room.overlap(room.is_red(picture), room.is_red(artist.true_view(0.5))) > 0.93
    assert 0.05 < holes < 0.2
    assert abs((picture == 127).all(2).mean() - holes) < 0.005


def check_the_viewport_draws_the_points_and_the_preview(given):
    scene, viewport = artist.load_room(given), artist.addon("viewport")
    if hasattr(gpu, "init"):
        gpu.init()
    else:  # Older versions have a drawing context only after a render.
        scene.render.engine = "BLENDER_WORKBENCH"
        bpy.ops.render.render()
    width, height, photo = room.WIDTH, room.HEIGHT, artist.true_view(0)
    offscreen = gpu.types.GPUOffScreen(width, height, format="RGBA32F")

    def drawn(draw):
        with offscreen.bind():
            target = gpu.state.active_framebuffer_get()
            target.clear(color=(0, 0, 0, 1), depth=1)
            draw()
            values = target.read_color(0, 0, width, height, 4, 0, "FLOAT")
        values.dimensions = width * height * 4
        linear = np.array(values).reshape(height, width, 4)[::-1, :, :3]
        return 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)

    view = scene.camera.matrix_world.inverted()
    projection = scene.camera.calc_matrix_camera(bpy.context.evaluated_depsgraph_get(), x=width, y=height)
    assert np.abs(drawn(lambda: viewport.draw_points(scene.shotwright.set, view, projection, width)) - photo).mean() < 2

    def draw_picture():
        gpu.matrix.load_matrix(Matrix())
        gpu.matrix.load_projection_matrix(Matrix())
        viewport.draw_picture(photo, [(1, 1), (1, -1), (-1, -1), (-1, 1)])

    assert np.abs(drawn(draw_picture) - photo).mean() < 1


class Layout:
    """bpy has no window to lay a panel out in. This checks each call against this version's API instead."""

    def __init__(self, texts):
        self.texts = texts

    def __getattr__(self, name):
        parameters = bpy.types.UILayout.bl_rna.functions[name].parameters

        def call(*arguments, **options):
            assert set(options) <= set(parameters.keys())
            assert "icon" not in options or options["icon"] in parameters["icon"].enum_items
            if name == "operator":
                functools.reduce(getattr, arguments[0].split("."), bpy.ops).get_rna_type()
            if name == "prop":
                assert arguments[0].bl_rna.properties[arguments[1]].description, arguments[1]
            self.texts.append(options.get("text", ""))
            return Layout(self.texts)

        return call


def _parent(panel):
    return [getattr(bpy.types, panel.bl_parent_id)] if hasattr(panel, "bl_parent_id") else []


def panel_text():
    panels, texts = artist.addon("panels"), []
    context = SimpleNamespace(scene=bpy.context.scene, view_layer=bpy.context.view_layer, region_data=None)
    for panel in (each for each in panels.CLASSES if hasattr(each, "draw")):
        if all(each.poll(context) for each in (panel, *_parent(panel)) if hasattr(each, "poll")):
            helpers = {name: each for name, each in inspect.getmembers(panel, inspect.isfunction) if "__" not in name}
            stand_in = type("Panel", (), helpers | {"paragraph": lambda self, text, **options: texts.append(text)})()
            stand_in.layout = Layout(texts)
            stand_in.draw(context)
    return texts


def check_the_panel_names_the_engine_the_size_and_the_progress(given):
    assert "Load Photo" in panel_text()
    scene = artist.load_room(given)
    assert {"Generate Previs", "736x496, 81 frames at 16 fps", "32 mm, from the intrinsics file"} <= set(panel_text())
    scene.shotwright.engine = "uni3c"
    assert {"Generate", "Steered by: camera"} <= set(panel_text())
    scene.frame_end = 240
    assert "Prompt from frame 99" in panel_text()  # 161 frames make three windows; the second is new from 65.
    scene.frame_end = 120
    scene.shotwright.control_start = 1
    artist.error_of(bpy.ops.shotwright.generate)
    assert "Control must start before it ends, within 0 to 1." in panel_text()
    scene.shotwright.control_start, scene.shotwright.engine = 0, "previs"
    bpy.ops.shotwright.generate(wait=False)
    artist.tick_until(lambda: scene.shotwright.progress > 10 and "drawing" in str(artist.session().progress))
    assert any(text.startswith("Previs: drawing") for text in panel_text())
    artist.session().wait("shot")  # Closing Blender would leave the take on the shared server.


def check_the_panel_names_a_characters_body_and_colours(given):
    artist.import_motion(performer.save_walk(f"{given.folder}/walk.npz"))
    assert {"Open body, neutral, in approximate colours.", "SMPL-X", "Append a Clip"} <= set(panel_text())


def check_an_update_over_older_wheels_asks_for_a_restart(given):
    def enable_afresh():
        bpy.ops.preferences.addon_disable(module=artist.ADDON)
        for name in [name for name in sys.modules if name.startswith(artist.ADDON)]:
            del sys.modules[name]
        bpy.ops.preferences.addon_enable(module=artist.ADDON)

    stage = sys.modules["shotwright_stage"]
    current, stage.__build__ = stage.__build__, "0.0.1"
    enable_afresh()
    assert hasattr(bpy.types, "SHOTWRIGHT_PT_restart")
    stage.__build__ = current
    enable_afresh()
    assert not hasattr(bpy.types, "SHOTWRIGHT_PT_restart")
