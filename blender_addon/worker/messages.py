"""What Blender and the worker say to each other."""

from msgspec import Struct

from shotwright_protocol.arrays import Array
from shotwright_protocol.messages import Welcome
from shotwright_protocol.progress import Progress
from shotwright_protocol.tasks import Delivery, DepthModel, EngineName, Settings


class StoredSet(Struct):
    """A set as the .blend keeps it. Pixels whose points were deleted are simply not listed."""

    png: bytes
    intrinsics: list[float]
    pixels: Array  # float32 holds these indices exactly
    depths: Array


class BuiltSet(Struct, tag=True):
    stored: StoredSet
    size: tuple[int, int]
    positions: Array  # in the frame of a Blender camera at the photo's place
    colours: Array  # linear RGBA
    focal_mm: float
    focal_source: str
    tilt_roll_height: tuple[float, float, float]
    level_source: str
    pivot: float


class View(Struct):
    """Cameras in the set's frame, at the video's size."""

    K: Array
    w2c: Array
    size: tuple[int, int]
    area: int


class Connect(Struct, tag=True):
    address: str


class LoadPhoto(Struct, tag=True):
    address: str
    photo: str
    depth: str
    intrinsics: str
    depth_model: DepthModel
    geocalib: bool


class ChangeLens(Struct, tag=True):
    stored: StoredSet
    focal_mm: float


class Generate(Struct, tag=True):
    address: str
    stored: StoredSet
    view: View
    pivot: float | None
    engine: EngineName
    settings: Settings
    delivery: Delivery
    folder: str
    name: str


class Connected(Struct, tag=True):
    welcome: Welcome


class TakeSaved(Struct, tag=True):
    path: str
    opens_on_photo: bool


class Failed(Struct, tag=True):
    message: str


class Start(Struct, tag=True):
    job: int
    task: Connect | LoadPhoto | ChangeLens | Generate


class Abandon(Struct, tag=True):
    job: int


class Update(Struct, tag=True):
    job: int
    progress: Progress | None = None
    outcome: Connected | BuiltSet | TakeSaved | Failed | None = None


class DrawPreview(Struct, tag=True):
    stored: StoredSet | None  # None: the same set as last time
    view: View
    is_first_frame: bool


class Preview(Struct, tag=True):
    render: Array | None = None
    hole_share: float = 0
    error: str = ""


class Ready(Struct, tag=True):
    pass


ToWorker = Start | Abandon | DrawPreview
FromWorker = Ready | Update | Preview
