"""The photo, laid flat over the 3D view, to click and draw on."""

from typing import Any

import bpy
import gpu
import numpy as np

from ..drawing import draw_lines, draw_texture, fill, outline_of
from ..set_object import require_set

_CLICK_PIXELS = 4
_MARGIN = 0.08
_WHITE = (1, 1, 1, 1)


class OnCanvas:
    """For an operator whose `stroke` property is where the mouse went down and came up, as shares of the photo."""

    hint: str
    draws_box = False
    stroke: Any

    def guides(self, context: bpy.types.Context) -> list[tuple[np.ndarray, tuple[float, ...]]]:
        """Lines to show on the photo, as pairs of points in its pixels, and their colours."""
        return []

    def invoke(self: Any, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if not context.area or context.area.type != "VIEW_3D":
            self.report({"ERROR"}, "This needs a 3D view.")
            return {"CANCELLED"}
        self._area, self._pressed, self._guides = context.area, False, self.guides(context)
        self._region = next(region for region in context.area.regions if region.type == "WINDOW")
        self._handler = bpy.types.SpaceView3D.draw_handler_add(self._draw, (), "WINDOW", "POST_PIXEL")
        context.window_manager.modal_handler_add(self)
        context.window.cursor_modal_set("CROSSHAIR")
        context.area.header_text_set(f"{self.hint}. Esc cancels")
        context.area.tag_redraw()
        return {"RUNNING_MODAL"}

    def modal(self: Any, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.type in ("ESC", "RIGHTMOUSE"):
            self.cancel(context)
            return {"CANCELLED"}
        corner, extent = self._placement(context)
        here = (np.subtract((event.mouse_x, event.mouse_y), (self._region.x, self._region.y)) - corner) / extent
        if (event.type, event.value) == ("LEFTMOUSE", "PRESS") and self.may_start_at(here):
            self._pressed, self.stroke = True, (*here, *here)
        elif self._pressed:
            start = np.array(self.stroke[:2])
            self.stroke = (*start, *(start if np.abs((here - start) * extent).max() < _CLICK_PIXELS else here))
            self._area.tag_redraw()
            if (event.type, event.value) == ("LEFTMOUSE", "RELEASE"):
                self.cancel(context)
                return self.execute(context)
        return {"RUNNING_MODAL"}

    def may_start_at(self, place: np.ndarray) -> bool:
        return self.draws_box or bool(((place >= 0) & (place < 1)).all())

    def cancel(self: Any, context: bpy.types.Context) -> None:
        """Blender calls this too, when a file is loaded meanwhile."""
        bpy.types.SpaceView3D.draw_handler_remove(self._handler, "WINDOW")
        context.window.cursor_modal_restore()
        self._area.header_text_set(None)
        self._area.tag_redraw()

    def pixels(self, context: bpy.types.Context) -> np.ndarray:
        """[2,2]: the stroke's ends in the set's photo. For a box, its top left and then its bottom right."""
        ends = np.reshape(self.stroke, (2, 2)) * require_set(context.scene).shotwright.size
        return np.sort(ends, axis=0) if self.draws_box else ends

    def _placement(self: Any, context: bpy.types.Context) -> tuple[np.ndarray, np.ndarray]:
        """The photo's top left corner in the region, and the way from there to its bottom right."""
        covered = {region.type: region.width for region in self._area.regions}  # The sidebars lie on top.
        room = np.array([self._region.width - covered["TOOLS"] - covered["UI"], self._region.height])
        size = np.array(context.scene.shotwright.set.shotwright.size)
        extent = size * (room / size).min() * (1 - 2 * _MARGIN) * (1, -1)
        return (covered["TOOLS"], 0) + (room - extent) / 2, extent

    def _draw(self: Any) -> None:
        context = bpy.context
        if context.region != self._region:
            return
        (corner, extent), data = self._placement(context), context.scene.shotwright.set.shotwright
        fill((0, 0, self._region.width, self._region.height), (0.06, 0.06, 0.06, 0.95))
        draw_texture(
            gpu.texture.from_image(data.photo), (corner + extent * [(1, 0), (1, 1), (0, 1), (0, 0)]).tolist(), True
        )
        for points, colour in self._guides:
            draw_lines(corner + extent * points / data.size, colour)
        if self._pressed:
            stroke = outline_of(np.array(self.stroke)) if self.draws_box else np.reshape(self.stroke, (2, 2))
            draw_lines(corner + extent * stroke, _WHITE)
