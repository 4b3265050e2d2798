"""Builds a courtyard and renders it with its depth pass, as the manual's photo. Runs inside bpy."""

import math
import os
import random
import sys

import bpy

SIZE = 1152, 720


def paint(colour, other=None, tile=None, roughness=0.8):
    """Mottled, and with `tile` laid in courses of that width."""
    material = bpy.data.materials.new("Paint")
    material.use_nodes = True
    nodes, link = material.node_tree.nodes, material.node_tree.links.new
    place = nodes.new("ShaderNodeNewGeometry").outputs["Position"]
    noise, mix = nodes.new("ShaderNodeTexNoise"), nodes.new("ShaderNodeMixRGB")
    noise.inputs["Scale"].default_value, noise.inputs["Detail"].default_value = 3, 8
    mix.blend_type, mix.inputs[0].default_value, mix.inputs[1].default_value = "OVERLAY", 0.6, (*colour, 1)
    link(place, noise.inputs["Vector"])
    link(noise.outputs[0], mix.inputs[2])
    if tile:
        bricks = nodes.new("ShaderNodeTexBrick")
        for name, value in {
            "Color1": (*colour, 1),
            "Color2": (*other, 1),
            "Mortar": (0.1, 0.08, 0.06, 1),
            "Scale": 0.5 / tile,
            "Mortar Size": 0.008,
        }.items():
            bricks.inputs[name].default_value = value
        link(place, bricks.inputs["Vector"])
        link(bricks.outputs[0], mix.inputs[1])
    shader = nodes["Principled BSDF"]
    shader.inputs["Roughness"].default_value = roughness
    link(mix.outputs[0], shader.inputs["Base Color"])
    return material


def add(shape, material, place, size, turn=(0, 0, 0), **options):
    getattr(bpy.ops.mesh, f"primitive_{shape}_add")(location=place, rotation=turn, **options)
    added = bpy.context.object
    added.scale = size
    added.data.materials.append(material)
    if shape not in ("cube", "ico_sphere"):
        added.data.shade_smooth()
        added.data.set_sharp_from_angle(angle=0.7)
    return added


def build():
    stone, plaster, clay = paint((0.62, 0.55, 0.45)), paint((0.8, 0.5, 0.24)), paint((0.5, 0.14, 0.06))
    teal, leaf, bark = paint((0.02, 0.22, 0.26)), paint((0.08, 0.24, 0.04)), paint((0.14, 0.08, 0.04))
    add("cube", paint((0.5, 0.4, 0.3), (0.3, 0.25, 0.2), tile=0.7), (0, 8, -1), (30, 30, 1))
    wall = add("cube", plaster, (0, 13, 2.6), (8, 0.25, 2.6))
    add("cube", paint((0.75, 0.7, 0.6)), (0, 15.5, 2.6), (8, 0.25, 2.6))
    add("cube", clay, (0, 14, 5.3), (8, 1.7, 0.12))
    for x in (-4.8, -2.4, 0, 2.4, 4.8):
        arch = add("cylinder", stone, (x, 13, 2), (0.9, 0.9, 1), (math.pi / 2, 0, 0))
        for opening in (arch, add("cube", stone, (x, 13, 0.9), (0.899, 1.1, 1.1))):
            opening.hide_render, wall.modifiers.new("Arch", "BOOLEAN").object = True, opening
        add("cube", teal, (x, 12.75, 4.1), (0.42, 0.05, 0.55))
        add("cube", stone, (x, 12.7, 3.5), (0.55, 0.12, 0.05))
    for side, colour in ((-1, paint((0.78, 0.68, 0.52))), (1, paint((0.66, 0.26, 0.16)))):
        add("cube", colour, (side * 6.5, 6, 2), (0.25, 7, 2))
        add("cube", clay, (side * 6.5, 6, 4.08), (0.5, 7, 0.08))
        add("cube", teal, (side * 6.25, 11, 1.15), (0.05, 0.6, 1.15))
    for height, radius, half in ((0.2, 1.2, 0.2), (0.7, 0.16, 0.5), (1.2, 0.55, 0.06), (1.45, 0.07, 0.25)):
        add("cylinder", stone, (-1.1, 9.3, height), (radius, radius, half))
    add("cylinder", paint((0.03, 0.25, 0.33), roughness=0.1), (-1.1, 9.3, 0.4), (1.05, 1.05, 0.01))
    scatter = random.Random(1).gauss
    for x, y in ((-3.4, 7), (3.6, 8.4), (-4.6, 11.4)):
        add("cone", clay, (x, y, 0.3), (1, 1, 1), radius1=0.26, radius2=0.38, depth=0.6)
        add("cylinder", bark, (x, y, 1.1), (0.045, 0.045, 0.6))
        for _ in range(60):
            add("ico_sphere", leaf, (scatter(x, 0.24), scatter(y, 0.24), scatter(2, 0.22)), (0.17,) * 3, subdivisions=1)
    add("uv_sphere", paint((0.75, 0.03, 0.03), roughness=0.35), (1.2, 5.2, 0.32), (0.32,) * 3)


def render(path):
    scene = bpy.context.scene
    bpy.ops.object.light_add(type="SUN", rotation=(0.85, 0, -0.55))
    bpy.context.object.data.energy, bpy.context.object.data.color = 3.2, (1, 0.92, 0.8)
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = 0.3, 0.5, 0.85, 1
    scene.camera.location, scene.camera.rotation_euler = (0, 0, 1.6), (math.radians(90), 0, 0)
    lens = scene.camera.data
    lens.lens, lens.sensor_width = 35, math.hypot(36, 24) * SIZE[0] / math.hypot(*SIZE)  # What Shotwright guesses.
    scene.render.engine, scene.cycles.samples, scene.view_layers[0].use_pass_z = "CYCLES", 12, True
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.render.image_settings.file_format, scene.render.filepath = "OPEN_EXR_MULTILAYER", path
    bpy.ops.render.render(write_still=True)


bpy.data.batch_remove([bpy.data.objects["Cube"], bpy.data.objects["Light"]])
build()
render(sys.argv[1])
os._exit(0)  # bpy can hang on a normal exit.
