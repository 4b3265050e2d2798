from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, FloatVectorProperty, PointerProperty

from shotwright_stage.errors import InputError

from ..action.pieces import in_objects, objects_and_handles
from ..buttons import Edits
from ..drawing import draw_lines, outline_of
from ..people.character import is_character
from ..set_object import keep_points, read_attribute, require_set
from .stand_ins import KINDS


def selected_meshes(context: bpy.types.Context) -> list[bpy.types.Object]:
    """The artist's own: not a set, one of its objects, or a character's body."""
    return [
        each
        for each in context.view_layer.objects.selected
        if each and each.type in KINDS and not (each.library or is_character(each.parent))
        if not (each.shotwright.format_version or each.shotwright_piece.format_version)
    ]


class UseAsStandIn(Edits, bpy.types.Operator):
    """Show the selected meshes to the model as part of the set, in their materials' plain colours"""

    bl_idname, bl_label, bl_options = "shotwright.use_as_stand_in", "Use as Stand-in", {"UNDO"}

    use: BoolProperty(description="Off, they are taken out of the set", default=True, options={"HIDDEN", "SKIP_SAVE"})

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return "" if properties.use else "Take the selected meshes out of the set. They stay in the scene"

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        if not selected_meshes(context):
            raise InputError("Select a mesh of your own first.")

    def edit(self, context: bpy.types.Context) -> None:
        for each in selected_meshes(context):
            each.shotwright_stands_in = require_set(context.scene) if self.use else None
            each.update_tag()


class ErasePoints(Edits, bpy.types.Operator):
    """Drag a box round stray points to delete them. It goes right through, so first turn the view to see them alone"""

    bl_idname, bl_label, bl_options = "shotwright.erase_points", "Erase Points", {"UNDO"}

    box: FloatVectorProperty(
        description="Two corners, in a view that spans -1 to 1", size=4, options={"HIDDEN", "SKIP_SAVE"}
    )
    view: FloatVectorProperty(
        description="From the world to that view, row by row", size=16, options={"HIDDEN", "SKIP_SAVE"}
    )

    def edit(self, context: bpy.types.Context) -> None:
        set_, corners = require_set(context.scene), np.sort(np.reshape(self.box, (2, 2)), axis=0)
        matrix = (np.reshape(self.view, (4, 4)) @ np.array(set_.matrix_world)).astype(np.float32)
        x, y, _, w = matrix[:, :3] @ read_attribute(set_.data, "position", "vector", 3).T + matrix[:, 3:]
        (left, bottom), (right, top) = corners.astype(np.float32)
        erased = (left * w < x) & (x < right * w) & (bottom * w < y) & (y < top * w)
        if objects := objects_and_handles(context.scene)[0]:
            erased &= ~in_objects(set_, objects)
        if erased.all() or not erased.any():
            raise InputError("That would leave no points." if erased.any() else "There are no points in that box.")
        keep_points(set_, ~erased)
        self.report({"INFO"}, f"Erased {erased.sum():,} points.")

    def invoke(self: Any, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if not context.area or context.area.type != "VIEW_3D":
            self.report({"ERROR"}, "This needs a 3D view.")
            return {"CANCELLED"}
        context.scene.shotwright.view = "SET"
        self._area, self._corners = context.area, None
        self._region = next(region for region in context.area.regions if region.type == "WINDOW")
        self._handler = bpy.types.SpaceView3D.draw_handler_add(self._draw, (), "WINDOW", "POST_PIXEL")
        context.window_manager.modal_handler_add(self)
        context.window.cursor_modal_set("CROSSHAIR")
        context.area.header_text_set("Drag a box round the points to erase. Esc cancels")
        return {"RUNNING_MODAL"}

    def modal(self: Any, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        region = self._region
        here = event.mouse_x - region.x, event.mouse_y - region.y
        if event.type in ("ESC", "RIGHTMOUSE"):
            self.cancel(context)
            return {"CANCELLED"}
        if (event.type, event.value) == ("LEFTMOUSE", "PRESS"):
            self._corners = np.array([here, here])
        elif self._corners is None:
            navigates = event.type.startswith(("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NUMPAD", "NDOF"))
            return {"PASS_THROUGH" if navigates else "RUNNING_MODAL"}
        self._corners[1] = here
        self._area.tag_redraw()
        if (event.type, event.value) != ("LEFTMOUSE", "RELEASE"):
            return {"RUNNING_MODAL"}
        self.cancel(context)
        self.box = (2 * self._corners / (region.width, region.height) - 1).ravel()
        self.view = np.ravel(region.data.perspective_matrix)
        return self.execute(context)

    def cancel(self: Any, context: bpy.types.Context) -> None:
        """Blender calls this too, when a file is loaded meanwhile."""
        bpy.types.SpaceView3D.draw_handler_remove(self._handler, "WINDOW")
        context.window.cursor_modal_restore()
        self._area.header_text_set(None)

    def _draw(self: Any) -> None:
        if bpy.context.region == self._region and self._corners is not None:
            draw_lines(outline_of(self._corners.ravel()), (1, 0.3, 0.2, 1))


CLASSES = (UseAsStandIn, ErasePoints)


def register() -> None:
    bpy.types.Object.shotwright_stands_in = PointerProperty(type=bpy.types.Object, description="The set that it is in")


def unregister() -> None:
    del bpy.types.Object.shotwright_stands_in
