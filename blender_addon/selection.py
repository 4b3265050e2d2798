import bpy


def select_only(scene: bpy.types.Scene, chosen: bpy.types.Object) -> None:
    """Unless the artist is editing or posing something."""
    for layer in {window.view_layer for window in bpy.context.window_manager.windows if window.scene == scene}:
        layer.update()
        if chosen.name in layer.objects and (not layer.objects.active or layer.objects.active.mode == "OBJECT"):
            for candidate in layer.objects:
                candidate.select_set(candidate == chosen, view_layer=layer)
            layer.objects.active = chosen
