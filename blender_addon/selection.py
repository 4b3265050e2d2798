import bpy


def select_only(scene: bpy.types.Scene, chosen: bpy.types.Object) -> None:
    """Unless the artist is editing or posing something."""
    for layer in {window.view_layer for window in bpy.context.window_manager.windows if window.scene == scene}:
        layer.update()
        if chosen.name in layer.objects and (not layer.objects.active or layer.objects.active.mode == "OBJECT"):
            for candidate in layer.objects:
                candidate.select_set(candidate == chosen, view_layer=layer)
            layer.objects.active = chosen


def views_of(scene: bpy.types.Scene) -> list[bpy.types.SpaceView3D]:
    """The 3D views that show it."""
    areas = [area for each in bpy.context.window_manager.windows if each.scene == scene for area in each.screen.areas]
    return [area.spaces.active for area in areas if area.type == "VIEW_3D" and area.spaces.active.region_3d]
