import math

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from shotwright_stage.moves.move import EASINGS, KINDS, Move
from shotwright_stage.moves.uni3c import PARAMETERS, PRESETS

from ..buttons import Edits, OnSet
from ..framing import require_camera
from ..set_object import require_set, subject_of

_AMOUNTS = {"metres": "distance", "degrees": "angle", "factor": "factor"}
# Blender keeps no copy of a dynamic enum's strings, so they must stay alive here.
_DIRECTIONS = {
    name: [(each, each.title(), "") for each in kind.directions or ("none",)] for name, kind in KINDS.items()
} | {"uni3c": [("custom", "Custom", "Only the parameters"), *((each, each.title(), "") for each in PRESETS)]}


def _uni3c(name: str, label: str, description: str) -> object:
    return FloatProperty(
        name=label, description=f"{description} (Uni3C's {name})", default=PARAMETERS[name], options={"SKIP_SAVE"}
    )


class AddMove(Edits, bpy.types.Operator):
    """Add a move to the camera's keys, on top of what it does already"""

    bl_idname, bl_label = "shotwright.add_move", "Add Move"

    kind: EnumProperty(
        name="Move",
        description="What the camera does",
        items=[(name, name.replace("-", " ").title(), kind.description) for name, kind in KINDS.items()],
    )
    direction: EnumProperty(
        name="Direction",
        description="Which way it goes",
        items=lambda self, context: _DIRECTIONS[self.kind],
        options={"SKIP_SAVE"},
    )
    distance: FloatProperty(name="Distance", description="How far it goes", subtype="DISTANCE", options={"SKIP_SAVE"})
    angle: FloatProperty(name="Angle", description="How far it turns", subtype="ANGLE", options={"SKIP_SAVE"})
    factor: FloatProperty(
        name="Factor", description="By how much it scales", min=0.01, soft_max=4, options={"SKIP_SAVE"}
    )
    radius: FloatProperty(
        name="Radius", description="0 goes round the pivot", subtype="DISTANCE", min=0, options={"SKIP_SAVE"}
    )
    first: IntProperty(name="From", description="The frame at which it starts", options={"SKIP_SAVE"})
    last: IntProperty(name="To", description="The frame at which it ends", options={"SKIP_SAVE"})
    easing: EnumProperty(
        name="Easing",
        description="Whether it starts and stops gently",
        items=[(name, name.replace("-", " and ").capitalize(), "") for name in EASINGS],
        options={"SKIP_SAVE"},
    )
    d_r: _uni3c("d_r", "Distance", "A factor on the distance to the subject")
    d_theta: _uni3c("d_theta", "Elevation", "Degrees about the subject; negative is up")
    d_phi: _uni3c("d_phi", "Azimuth", "Degrees about the subject; negative is right")
    x_offset: _uni3c("x_offset", "Right", "A share of the subject's distance")
    y_offset: _uni3c("y_offset", "Down", "A share of the subject's distance")
    z_offset: _uni3c("z_offset", "Forward", "A share of the subject's distance")
    focal_length: _uni3c("focal_length", "Zoom", "A factor on the focal length")

    @classmethod
    def check_ready(cls, context: bpy.types.Context) -> None:
        require_set(context.scene)
        require_camera(context.scene)

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split, measure = True, KINDS[self.kind].measure
        names = ["direction"] * (len(_DIRECTIONS[self.kind]) > 1) + ([_AMOUNTS[measure]] if measure else [])
        names += ["radius"] * (self.kind == "orbit") + [*PARAMETERS] * (self.direction == "custom")
        for name in (*names, "first", "last", *["easing"] * (self.kind not in ("static", "handheld"))):
            self.layout.prop(self, name)

    def edit(self, context: bpy.types.Context) -> None:
        from .designing import add_move

        self._fill_defaults(context.scene)
        add_move(context.scene, self._move())

    def _fill_defaults(self, scene: bpy.types.Scene) -> None:
        """They depend on the move and the scene, and the redo panel must show them."""
        kind, distance = (
            KINDS[self.kind],
            math.dist(subject_of(require_set(scene)), scene.camera.matrix_world.translation),
        )
        defaults = {"distance": kind.default * distance, "angle": math.radians(kind.default), "factor": kind.default}
        defaults |= {"first": scene.frame_start, "last": scene.frame_end}
        for name, value in (defaults | ({"easing": "linear"} if self.kind == "uni3c" else {})).items():
            if not self.properties.is_property_set(name):
                setattr(self, name, value)

    def _move(self) -> Move:
        measure = KINDS[self.kind].measure
        amount = {"metres": self.distance, "degrees": math.degrees(self.angle), "factor": self.factor, None: None}[
            measure
        ]
        radius = self.radius if self.kind == "orbit" and self.radius else None
        parameters = {name: getattr(self, name) for name in PARAMETERS if self.direction == "custom"}
        return Move(self.kind, self.direction, amount, (self.first, self.last), self.easing, radius, parameters)


class _Rebases(OnSet):
    topic = "camera"

    scale: FloatProperty(
        name="Scale", description="A factor on how far the camera travels", default=1, min=0, precision=3
    )


class RebaseCamera(_Rebases, bpy.types.Operator):
    """Make a copy of the scene's camera whose move starts from the photo's view"""

    bl_idname, bl_label = "shotwright.rebase_camera", "Rebase onto Photo"

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_props_dialog(self)

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .rebasing import rebase

        return self.start(rebase(context.scene.session_uid, self.scale))


class ImportCamera(_Rebases, ImportHelper, bpy.types.Operator):
    """Start the move in Uni3C's cam_info.json, GVHMR's output or an .npz of cameras from the photo's view"""

    bl_idname, bl_label = "shotwright.import_camera", "Import Move"
    check_extension = None

    filter_glob: StringProperty(default="*.json;*.npz;*.pt", options={"HIDDEN"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        from .rebasing import import_camera

        return self.start(import_camera(context.scene.session_uid, bpy.path.abspath(self.filepath), self.scale))


CLASSES = (AddMove, RebaseCamera, ImportCamera)
