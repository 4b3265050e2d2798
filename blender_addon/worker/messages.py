"""What Blender and the worker say to each other."""

import numpy as np
from msgspec import Struct

from shotwright_protocol.messages import Welcome
from shotwright_protocol.progress import Progress
from shotwright_protocol.tasks import DepthModel, Pick
from shotwright_stage.checks.finding import Finding
from shotwright_stage.level import Level
from shotwright_stage.motions.clip import Reading
from shotwright_stage.motions.motion import Motion
from shotwright_stage.motions.recording import Rig, SolvedCamera
from shotwright_stage.people.body import Body
from shotwright_stage.people.body_file import Shape
from shotwright_stage.people.colours import Paint

from .filmed import FilmedShot, Source, StoredSet
from .records import Take
from .tickets import Ticket


class BuiltSet(Struct, tag=True):
    stored: StoredSet
    size: tuple[int, int]
    positions: np.ndarray  # in the frame of a Blender camera at the photo's place
    colours: np.ndarray  # linear RGBA
    focal_mm: float
    focal_source: str
    tilt_roll_height: tuple[float, float, float]
    level_source: str
    pivot: float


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


class Errand(Struct):
    ticket: Ticket
    tickets: str  # the folders of those, and of the takes
    takes: str


class Collect(Struct, tag=True):
    errand: Errand
    addresses: list[str]  # where its server may be


class Discard(Struct, tag=True):
    errand: Errand


class Shoot(Struct, tag=True):
    errands: list[Errand]  # one for each seed
    source: Source


class Recall(Struct, tag=True):
    take: Take
    video: str


class Deliver(Struct, tag=True):
    video: str
    path: str
    fps: float
    aspect: float


class Export(Struct, tag=True):
    shot: FilmedShot
    path: str


class Check(Struct, tag=True):
    shot: FilmedShot
    level: Level


class Checked(Struct, tag=True):
    findings: list[Finding]


class Cut(Struct, tag=True):
    address: str
    stored: StoredSet
    pick: Pick


class CutOut(Struct, tag=True):
    pixels: np.ndarray
    points: np.ndarray  # in the set's frame
    colours: np.ndarray  # linear RGBA
    movers: str


class Trace(Struct, tag=True):
    shot: FilmedShot


class Traced(Struct, tag=True):
    arrays: dict[str, np.ndarray]


class ReadClip(Struct, tag=True):
    path: str
    rig: Rig | None  # in place of a file
    clip: int
    reading: Reading
    smplx_folder: str
    shape: Shape | None  # None: for a new character, shaped as the file says
    fps: float  # the scene's


class FindPeople(Struct, tag=True):
    address: str
    png: bytes


class Align(Struct, tag=True):
    stored: StoredSet
    level: Level
    joints: np.ndarray
    height: float
    person: int


class ClipRead(Struct, tag=True):
    motion: Motion  # at the scene's rate, as is the camera
    camera: SolvedCamera | None
    reading: Reading
    summary: str
    dialect: str
    clips: int
    shape: Shape
    paint: Paint
    body: Body | None
    correctives: np.ndarray | None


class PeopleFound(Struct, tag=True):
    people: str


class Placed(Struct, tag=True):
    matrix: np.ndarray
    how: str


class Connected(Struct, tag=True):
    welcome: Welcome


class TakesSaved(Struct, tag=True):
    tickets: list[Ticket]
    tflops: float | None


class Nothing(Struct, tag=True):
    pass


class Failed(Struct, tag=True):
    message: str


ShotTask = Shoot | Collect | Discard | Recall | Deliver | Export | Check | Trace
Task = Connect | LoadPhoto | ChangeLens | Cut | ReadClip | FindPeople | Align | ShotTask
ShotOutcome = TakesSaved | Source | Checked | Traced
Outcome = Connected | BuiltSet | CutOut | ClipRead | PeopleFound | Placed | ShotOutcome | Nothing | Failed


class Start(Struct, tag=True):
    job: int
    task: Task


class Abandon(Struct, tag=True):
    job: int


class Update(Struct, tag=True):
    job: int
    progress: Progress | None = None
    outcome: Outcome | None = None


class DrawPreview(Struct, tag=True):
    shot: FilmedShot
    is_first_frame: bool


class Side(Struct):
    video: str
    seconds: float
    conditions_of: Take | None = None  # in place of that take's video


class DrawComparison(Struct, tag=True):
    sides: tuple[Side, Side]
    wipe: float


class Preview(Struct, tag=True):
    render: np.ndarray | None = None
    hole_share: float = 0
    error: str = ""


class Ready(Struct, tag=True):
    pass


ToWorker = Start | Abandon | DrawPreview | DrawComparison
FromWorker = Ready | Update | Preview
