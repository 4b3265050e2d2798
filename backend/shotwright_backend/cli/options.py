"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from shotwright_protocol.limits import MAX_SEEDS

ConfigFile = Annotated[
    Path | None,
    Option(
        "--config", metavar="FILE.toml", envvar="SHOTWRIGHT_CONFIG", help="By default ~/.config/shotwright/server.toml."
    ),
]
State = Annotated[str | None, Option(metavar="FOLDER", help="Where the server keeps its keys and jobs.")]
Bind = Annotated[str | None, Option(metavar="ADDRESS", help="127.0.0.1:5570 by default. Port 0 picks a free one.")]
Photo = Annotated[Path, Argument(metavar="PHOTO", help="A JPEG, PNG, WebP, TIFF, HEIC or EXR.")]
Out = Annotated[Path, Option("-o", "--out", help="An .mp4, a ProRes .mov, an .npy, or a folder for PNG frames.")]
DEPTH_HELP = "A 16-bit PNG in millimetres (0 = missing), or an .npy or .exr in metres."
Engine = Annotated[
    Literal["uni3c", "motioncanvas", "previs"] | None, Option(help="By default uni3c on a GPU, and previs without.")
]
Server = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this server, not in this process.")]
Rasteriser = Annotated[Literal["numba", "pytorch3d"], Option(help="Both draw the same picture.")]
Backbone = Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="A Wan2.1, RealisDance or Wan-Move.")]
Controller = Annotated[str | None, Option(metavar="ID_OR_FOLDER", help="PCDController's weights.")]
Prompt = Annotated[str | None, Option(help="What the shot shows.")]
LaterPrompts = Annotated[
    list[str] | None, Option("--then", metavar="TEXT", help="The next window's prompt, in a long shot.")
]
NegativePrompt = Annotated[str | None, Option(help="What it should not show.")]
Steps = Annotated[int | None, Option(help="Sampling steps; 40 by default.")]
Guidance = Annotated[float | None, Option(help="How closely to follow the prompt; 5 by default, 1 for none.")]
Seed = Annotated[int | None, Option(help="1024 by default.")]
BestOf = Annotated[
    int, Option(min=1, max=MAX_SEEDS, metavar="N", help="Try N seeds from --seed on, and keep the closest take.")
]
Dtype = Annotated[Literal["float32", "bfloat16"] | None, Option(help="By default bfloat16 on a GPU.")]
Quality = Annotated[
    Literal["exact", "fast", "draft"], Option(help="exact uses no lossy speed-up; draft takes 4 steps.")
]
Fp8 = Annotated[bool | None, Option(help="8-bit weights and products; by default in fast and draft only.")]
SlowLink = Annotated[bool, Option(help="Send the server JPEG conditions: under 15 MB for 81 frames.")]
Loras = Annotated[
    list[str] | None, Option("--lora", metavar="FILE[:STRENGTH]", help="A .safetensors file, or owner/model/file.")
]
DraftLora = Annotated[str | None, Option(metavar="FILE", help="In place of the published 4-step LoRA.")]
CameraControl = Annotated[bool, Option(help="Off, only the people steer the shot.")]
Strength = Annotated[float | None, Option(help="How firmly the camera is imposed; 1 by default.")]
ControlStart = Annotated[float | None, Option(help="The share of the steps before control starts; 0 by default.")]
ControlEnd = Annotated[float | None, Option(help="The share of the steps at which it ends; 1 by default.")]
FollowTracks = Annotated[bool, Option(help="Off, objects and drags steer only through the point render.")]
GrowSet = Annotated[bool, Option(help="In a long shot, add what the model invents to the set.")]
Resolution = Literal["480p", "720p"]
SaveConditions = Annotated[
    Path | None, Option(metavar="FILE.npz", help="Also keep the conditions; given a folder, in Uni3C's layout.")
]
Extend = Annotated[
    Path | None, Option(metavar="TAKE.mp4", help="Keep this take as the shot's start, and go on from it.")
]
