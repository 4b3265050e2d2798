"""What is saved on a scene."""

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from shotwright_protocol.limits import MAX_SEEDS

from .people.character import cast_of
from .session import current
from .takes import library, showing

RELATIVE = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
STILL: set[str] = set()  # A setting of the whole shot cannot be keyed.


def _keep_default_guidance(settings: "SceneSettings", context: bpy.types.Context) -> None:
    from shotwright_protocol.tasks import default_guidance

    people = bool(cast_of(settings.id_data))
    if settings.guidance == default_guidance(not settings.camera_control, people):
        settings.guidance = default_guidance(settings.camera_control, people)


def _start_comparing(settings: "SceneSettings", context: bpy.types.Context) -> None:
    others = [each for each in library.takes_of(settings.id_data) if each != settings.take]
    if settings.compare == "TAKE" and others and settings.rival not in others:
        settings.rival = others[-1]
    if settings.compare != "NONE":
        settings.view = "TAKE"


class LaterPrompt(bpy.types.PropertyGroup):
    text: StringProperty(name="Prompt", description="What the shot shows from here on. If empty, the same as before")


class SceneSettings(bpy.types.PropertyGroup):
    set: PointerProperty(
        name="Set",
        description="The set that the scene's camera films",
        type=bpy.types.Object,
        poll=lambda self, candidate: candidate.shotwright.format_version > 0,
    )

    depth_model: EnumProperty(
        name="Depth",
        description="How the server estimates depth",
        items=(
            ("auto", "Automatic", "Depth Pro on a GPU, and ZoeDepth without one"),
            ("depth-pro", "Depth Pro", "Sharp depth and a focal length; licensed for research only"),
            ("zoedepth", "ZoeDepth", "Softer depth, and quick enough on a CPU"),
        ),
        options=STILL,
    )
    depth_file: StringProperty(
        name="Depth File",
        description="Your own depth for the next photo: a 16-bit PNG in millimetres, or an .exr or .npy in metres",
        subtype="FILE_PATH",
        options=RELATIVE,
    )
    intrinsics_file: StringProperty(
        name="Intrinsics",
        description="Your own 3x3 camera matrix for the next photo, as text",
        subtype="FILE_PATH",
        options=RELATIVE,
    )
    use_geocalib: BoolProperty(
        name="GeoCalib",
        description="Find gravity from perspective and not from the floor. GeoCalib must be installed on the server",
        options=STILL,
    )

    mask_out_people: BoolProperty(
        name="Mask Out Played People",
        description="Leave them out of the point render. Uni3C found that the camera is followed better with them in",
        options=STILL,
    )

    resolution: EnumProperty(
        name="Resolution",
        description="The video's size. Its shape follows the scene's output",
        items=(("480p", "480p", "About 0.37 megapixels"), ("720p", "720p", "About 0.92 megapixels")),
        options=STILL,
    )
    view: EnumProperty(
        name="Camera View",
        description="What the camera view shows",
        items=(
            ("SET", "Set", "The set's points"),
            ("PREVIEW", "Preview", "What the model will see at this frame. It has to invent the holes"),
            ("TAKE", "Take", "The chosen take"),
        ),
        update=lambda self, context: showing.show_over_camera(self.id_data),
        options=STILL,
    )

    engine: EnumProperty(
        name="Engine",
        description="What makes the video",
        items=(
            ("previs", "Previs", "A quick look: the set through the camera, holes filled. It is not generated video"),
            ("uni3c", "Uni3C", "Video diffusion that follows the camera. The server needs a GPU"),
            ("motioncanvas", "MotionCanvas", "Video diffusion that follows tracks and boxes. The server needs a GPU"),
        ),
        options=STILL,
    )
    quality: EnumProperty(
        name="Quality",
        description="How much is given up for speed",
        items=(
            ("draft", "Draft", "Four steps with a distilled LoRA, in 8 bits, with no guidance"),
            ("fast", "Fast", "In 8 bits, with half the steps cached, and guidance and control on the early ones only"),
            ("exact", "Exact", "The published method, with no lossy speed-up"),
        ),
        default="exact",
        options=STILL,
    )
    lora: StringProperty(name="LoRA", description="A .safetensors file on the server, or owner/model/file on the hub")
    lora_strength: FloatProperty(name="Strength", description="Of the LoRA", default=1, min=-10, max=10, options=STILL)
    slow_link: BoolProperty(
        name="Slow Link",
        description="Send the conditions as JPEG, under 15 MB for 5 seconds, and show no frames while they form",
        options=STILL,
    )
    prompt: StringProperty(name="Prompt", description="What the shot shows. If empty, a steady camera move")
    later_prompts: CollectionProperty(type=LaterPrompt)
    negative_prompt: StringProperty(name="Avoid", description="What the shot should not show")
    seed: IntProperty(name="Seed", description="Another seed gives another take", default=1024, min=0, options=STILL)
    best_of: IntProperty(
        name="Best Of",
        description="Generate this many takes, from the seed on, and show the one that follows the design most closely",
        default=1,
        min=1,
        max=MAX_SEEDS,
        options=STILL,
    )
    steps: IntProperty(name="Steps", description="Fewer are quicker", default=40, min=1, max=200, options=STILL)
    guidance: FloatProperty(
        name="Guidance", description="How closely to follow the prompt", default=5, min=1, max=20, options=STILL
    )
    camera_control: BoolProperty(
        name="Camera Control",
        description="Off, the characters alone steer the shot, or with none of those, the tracks",
        default=True,
        update=_keep_default_guidance,
        options=STILL,
    )
    follow_tracks: BoolProperty(
        name="Follow Tracks",
        description="Use Wan-Move for objects, drags and pins. Off, they steer only through the point render",
        default=True,
        options=STILL,
    )
    grow_set: BoolProperty(
        name="Grow the Set",
        description="In a long shot, keep what the model invents, so that it looks the same on the way back",
        default=True,
        options=STILL,
    )
    control_strength: FloatProperty(
        name="Control", description="How firmly the camera is imposed", default=1, min=0, max=2, options=STILL
    )
    control_start: FloatProperty(
        name="From",
        description="The share of the steps before control starts",
        subtype="FACTOR",
        min=0,
        max=1,
        options=STILL,
    )
    control_end: FloatProperty(
        name="Until",
        description="The share of the steps at which control ends",
        subtype="FACTOR",
        default=1,
        min=0,
        max=1,
        options=STILL,
    )
    takes_folder: StringProperty(
        name="Folder",
        description="Where takes are saved. If empty, beside the .blend; until that is saved, in ~/Shotwright",
        subtype="DIR_PATH",
        options=RELATIVE,
    )
    container: EnumProperty(
        name="Keep As",
        description="How takes are saved",
        items=(("mp4", "H.264", "Small"), ("mov", "ProRes", "Ten times as large, and a better master to deliver from")),
        options=STILL,
    )
    take: PointerProperty(name="Take", description="The one that is shown", type=bpy.types.MovieClip)
    take_index: IntProperty(
        name="Take",
        description="Show this take over the camera view and in the sequencer",
        get=lambda self: bpy.data.movieclips.find(self.take.name) if self.take else -1,
        set=lambda self, index: showing.choose_take(self.id_data, bpy.data.movieclips[index]),
        options=STILL,
    )
    compare: EnumProperty(
        name="Compare",
        description="What the camera view shows to the right of the take",
        items=(
            ("NONE", "Nothing", "Only the take"),
            ("CONDITIONS", "Conditions", "What the model was shown for this take"),
            ("TAKE", "Another Take", "The same moment of another take"),
        ),
        update=_start_comparing,
        options=STILL,
    )
    rival: PointerProperty(
        name="Other Take",
        description="The take to compare with",
        type=bpy.types.MovieClip,
        poll=lambda self, clip: clip in library.takes_of(self.id_data),
    )
    wipe: FloatProperty(
        name="Wipe", description="Where the two meet", subtype="FACTOR", default=0.5, min=0, max=1, options=STILL
    )
    progress: IntProperty(
        name="Progress",
        description="Of the current stage",
        subtype="PERCENTAGE",
        min=0,
        max=100,
        get=lambda self: max((current.progress[each].percent for each in current.running("shot")), default=0),
        set=lambda self, value: None,
        options=STILL,
    )


CLASSES = (LaterPrompt, SceneSettings)


def register() -> None:
    bpy.types.Scene.shotwright = PointerProperty(type=SceneSettings)


def unregister() -> None:
    del bpy.types.Scene.shotwright
