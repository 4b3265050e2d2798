"""A stroke is where the mouse went down and where it came up, as shares of the photo from its top left."""

import bpy
import numpy as np
from bpy.props import EnumProperty, FloatVectorProperty, IntProperty

from shotwright_stage.action import placing
from shotwright_stage.blender_camera import to_set_frame
from shotwright_stage.errors import InputError
from shotwright_stage.rotations import transform
from shotwright_stage.tracks import box_colour

from ..buttons import Edits, OnSet
from ..curves import curves_of
from ..drawing import outline_of
from ..session import current, redraw
from ..set_object import intrinsics_of, require_set
from . import screen_lock
from .canvas import OnCanvas
from .pieces import active_object, objects_and_handles, rest_matrix, rest_points


class _Stroked(OnCanvas):
    stroke: FloatVectorProperty(name="Stroke", size=4, min=-10, max=10, options={"HIDDEN", "SKIP_SAVE"})

    def guides(self, context: bpy.types.Context) -> list[tuple[np.ndarray, tuple[float, ...]]]:
        """Each object's box in the photo, and at each of its keys."""
        guides: list[tuple[np.ndarray, tuple[float, ...]]] = []
        for number, piece in enumerate(objects_and_handles(context.scene)[0]):
            points, K = rest_points(piece)[::7], intrinsics_of(piece.shotwright_piece.set)
            poses = [np.eye(4), *_keyed_poses(piece)]
            guides += [
                (outline_of(placing.box_around(transform(pose, points), K)), (*box_colour(number), 1)) for pose in poses
            ]
        return guides

    def check_in_photo(self) -> None:
        if not all(0 <= share <= 1 for share in self.stroke[:2]):
            raise InputError("That point is outside the photo. A stroke is given in shares of it, from 0 to 1.")


def _keyed_poses(piece: bpy.types.Object) -> list[np.ndarray]:
    places, scales = (curves_of(piece, path) for path in ("location", "scale"))
    from_own, poses = to_set_frame(np.array(piece.matrix_parent_inverse), np.eye(4)), []
    for frame in {key.co.x for curve in places.values() for key in curve.keyframe_points}:
        basis = np.diag([*(scales[axis].evaluate(frame) if axis in scales else 1 for axis in range(3)), 1.0])
        basis[:3, 3] = [places[axis].evaluate(frame) if axis in places else piece.location[axis] for axis in range(3)]
        poses.append(from_own @ basis @ np.linalg.inv(rest_matrix(piece)))
    return poses


class _Edits(Edits):
    topic = "action"


class _EditsObject(_Edits):
    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        if not (piece := active_object(context)):
            raise InputError("Pick an object first.")
        rest_matrix(piece)


class _Timed:
    frame: IntProperty(name="Frame", description="When it gets there", options={"SKIP_SAVE"})

    def when(self: bpy.types.Operator, scene: bpy.types.Scene) -> int:
        """The current frame, unless that is the first, where the photo says how things stand."""
        if not self.properties.is_property_set("frame"):
            self.frame = scene.frame_current if scene.frame_current > scene.frame_start else scene.frame_end
        return self.frame


class PickObject(_Stroked, OnSet, bpy.types.Operator):
    """Click or box something in the photo, to make it an object that you can move"""

    bl_idname, bl_label = "shotwright.pick_object", "Pick Object"
    topic, hint, draws_box = "action", "Click an object, or draw a box around it", True

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import pick_object

        size = require_set(context.scene).shotwright.size
        left, top, right, bottom = np.clip(self.pixels(context), 0, size).ravel().tolist()
        return self.start(pick_object(context.scene.session_uid, (left, top, right, bottom)))


class KeyBox(_Stroked, _Timed, _EditsObject, bpy.types.Operator):
    """Draw on the photo where the object is at this frame, or from the first frame, where it ends"""

    bl_idname, bl_label = "shotwright.key_box", "Draw Box"
    hint, draws_box = "Draw the object's box where it should go", True

    depth: EnumProperty(
        name="Depth",
        description="How far away the box puts it",
        items=(
            ("PERSPECTIVE", "Perspective", "It keeps its size, so a smaller box is farther away"),
            ("GROUND", "Ground", "It stands on whatever is at the bottom of the box"),
            ("CURSOR", "3D Cursor", "It is as far away as the 3D cursor"),
        ),
    )

    def edit(self, context: bpy.types.Context) -> None:
        from .builder import ground_depth, key_box

        scene, set_, box, depth = context.scene, require_set(context.scene), self.pixels(context).ravel(), None
        if self.depth == "GROUND":
            depth = ground_depth(scene, set_, box)
        elif self.depth == "CURSOR":
            depth = to_set_frame(np.array(scene.cursor.matrix), np.array(set_.matrix_world))[2, 3]
        key_box(scene, active_object(context), box, depth, self.when(scene))


class LockToScreen(_EditsObject, bpy.types.Operator):
    """Keep the object's box where the photo has it, however the camera moves, as in a follow shot"""

    bl_idname, bl_label = "shotwright.lock_to_screen", "Lock to Screen"

    def edit(self, context: bpy.types.Context) -> None:
        piece = active_object(context)
        (screen_lock.unlock if screen_lock.is_locked(piece) else screen_lock.lock)(context.scene, piece)


class AddDrag(_Stroked, _Timed, _Edits, bpy.types.Operator):
    """Drag a point of the photo to where it should go. What is within the handle's sphere goes with it"""

    bl_idname, bl_label = "shotwright.add_drag", "Drag"
    hint = "Drag a point to where it should go"

    def edit(self, context: bpy.types.Context) -> None:
        from .builder import add_handle, key_drag

        self.check_in_photo()
        start, end = self.pixels(context)
        handle = add_handle(context.scene, require_set(context.scene), "DRAG", start, active_object(context))
        if (start != end).any():
            key_drag(context.scene, handle, end, self.when(context.scene))


class AddPin(_Stroked, _Edits, bpy.types.Operator):
    """Click a point of the photo that must stay still in the scene"""

    bl_idname, bl_label = "shotwright.add_pin", "Pin"
    hint = "Click a point that must stay still"

    def edit(self, context: bpy.types.Context) -> None:
        from .builder import add_handle

        self.check_in_photo()
        add_handle(context.scene, require_set(context.scene), "PIN", self.pixels(context)[0], active_object(context))


class TracePaths(OnSet, bpy.types.Operator):
    """Show where things go: dashed in the set, and solid on screen, as the model will be told"""

    bl_idname, bl_label = "shotwright.trace_paths", "Show Paths"
    topic = "paths"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .activities import trace_paths

        return self.start(trace_paths(context.scene.session_uid))


class HidePaths(bpy.types.Operator):
    """Stop showing the paths"""

    bl_idname, bl_label = "shotwright.hide_paths", "Hide Paths"

    def execute(self, context: bpy.types.Context) -> set[str]:
        current.paths = None
        redraw("WINDOW")
        return {"FINISHED"}


CLASSES = (PickObject, KeyBox, LockToScreen, AddDrag, AddPin, TracePaths, HidePaths)
