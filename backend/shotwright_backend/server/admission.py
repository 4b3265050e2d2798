"""All that can be held against a task before it is queued."""

import shutil
import uuid

import msgspec
from msgspec.structs import replace

from shotwright_protocol.errors import ProtocolError
from shotwright_protocol.limits import MAX_QUEUED_JOBS, MAX_QUEUED_JOBS_EACH, MAX_STORED_JOBS
from shotwright_protocol.messages import Submit
from shotwright_protocol.quality import estimate_seconds, plan_steps
from shotwright_protocol.tasks import ClipTask, ObjectsTask, PeopleTask, PhotoTask, ShotTask
from shotwright_stage.conditions import check_picture
from shotwright_stage.conform import nearest_frames, token_count
from shotwright_stage.limits import MAX_VIDEO_PIXELS, check_size

from .. import hub
from ..engines import Models, check_job, grows_set, steering_of, videos_read
from ..engines.motioncanvas.recipe import read_recipe
from ..models import FOR_PEOPLE, Model, for_depth, for_objects
from .default_models import DefaultModels
from .job import Job
from .kept import Kept
from .store import Store

_RESULT_BYTES_PER_PIXEL = {"npy": 12, "mov": 1, "mp4": 0.15}  # The last is several times what is usual.
_WINDOW_BYTES_PER_TOKEN = 256
_SPARE_BYTES = 4 << 20  # for the database


class Admission:
    def __init__(self, store: Store, kept: Kept, models: DefaultModels, quota_bytes: int) -> None:
        self._store, self._kept, self._models, self.quota_bytes = store, kept, models, quota_bytes

    def admit(self, request: Submit, owner: int) -> Job:
        """Its task is then on disk, and its row still to be added."""
        task, kept = request.task, None
        client = str(owner) if owner else "".join(filter(str.isalnum, request.client))
        self._check_queue(client)
        kind = str(task.__struct_config__.tag)
        job = Job(request.job, uuid.uuid4().hex, kind, label=kind, owner=owner, client=client)
        if isinstance(task, ShotTask):
            forgotten = ProtocolError("unknown-conditions", "Send the conditions again.")
            if task.key and not task.arrays:
                if not (
                    (kept := self._kept.find(task.key)) and isinstance(earlier := kept.spool.read_task(), ShotTask)
                ):
                    raise forgotten
                task = replace(task, arrays=earlier.arrays)
            task = self._describe_shot(job, task)
            if kept and not set(job.videos.split()) <= kept.videos:
                raise forgotten
        else:
            _describe_other(job, task)
        encoded, spool = msgspec.msgpack.encode(task), self._store.spool(job)
        job.size += len(encoded) + job.bytes_wanted
        self.check_room(job.size)
        try:
            spool.write_task(encoded)
            if kept:
                job.size += kept.spool.share_with(spool)
                job.frames_received, job.label = job.frames_wanted, f"{job.label}, from kept conditions"
        except OSError:
            self._store.discard(spool.folder)
            raise
        return job

    def check_room(self, needed: int) -> None:
        """Finished work is never thrown out to make room."""
        if (stored := self._store.count_and_size()[1]) + needed > self.quota_bytes:
            raise ProtocolError(
                "quota",
                f"The job needs {_gigabytes(needed)} more, and the server holds {_gigabytes(stored)} of its "
                f"{_gigabytes(self.quota_bytes)}. Collect finished takes, or ask its operator for more --quota.",
            )
        promised = sum(job.size for job in self._store.in_state("receiving", "queued"))
        if (free := shutil.disk_usage(self._store.folder).free) < needed + promised + _SPARE_BYTES:
            self._kept.drop_old(shots_kept=0)
            raise ProtocolError(
                "disk-full",
                f"The server's disk is full: it has {_gigabytes(free)} free, and its jobs need "
                f"{_gigabytes(needed + promised + _SPARE_BYTES)}. Make room on it, and try again.",
            )

    def _check_queue(self, client: str) -> None:
        unfinished = self._store.in_state("receiving", "queued")
        for count, limit, whose in (
            (sum(job.client == client for job in unfinished), MAX_QUEUED_JOBS_EACH, "unfinished jobs of yours"),
            (len(unfinished), MAX_QUEUED_JOBS, "unfinished jobs"),
            (self._store.count_and_size()[0], MAX_STORED_JOBS, "jobs that nobody has collected"),
        ):
            if count >= limit:
                raise ProtocolError("limit", f"The server already has {limit} {whose}. Try again later.")

    def _describe_shot(self, job: Job, task: ShotTask) -> ShotTask:
        conditions, engine, delivery = self._store.spool(job).conditions(task), task.engine, task.delivery
        tracks, count = engine == "uni3c" and steering_of(conditions, task.settings).tracks, len(conditions.cameras)
        settings = self._models.filled_in(engine, task.settings, task.people, tracks)
        check_job(engine, conditions, settings)
        pixels, videos = conditions.size.width * conditions.size.height, videos_read(engine, conditions, settings)
        delivered = len(nearest_frames(delivery.frames, delivery.fps, count))
        job.kind, job.label, job.key = engine, f"{engine}, {count} frames of {conditions.size}", task.key
        job.videos, job.frames_wanted, job.bytes_wanted = " ".join(videos), count * bool(videos), task.upload_bytes
        job.size, job.work = (
            round(delivered * pixels * _RESULT_BYTES_PER_PIXEL[delivery.container]),
            count * pixels / 1e6,
        )
        if engine == "uni3c":
            _require(*Models.of(conditions, settings).all(), *[for_depth("auto")] * grows_set(conditions, settings))
            windows = [token_count(conditions.size, len(span)) for span in conditions.windows()]
            job.size += sum(windows) * _WINDOW_BYTES_PER_TOKEN
            job.work = estimate_seconds(settings, task.people, windows, tflops=1)
        elif engine == "motioncanvas":
            _require(*(models := Models.for_motioncanvas(settings)).all())
            recipe = read_recipe(hub.locate(models.backbone_model))
            spans = recipe.windowed(conditions, settings)[0].windows()
            job.size += sum(token_count(conditions.size, len(span)) for span in spans) * _WINDOW_BYTES_PER_TOKEN
            windows = [recipe.tokens(conditions.size, len(span)) for span in spans]
            job.work = sum(recipe.work_of(step, tokens) for step in plan_steps(settings, False) for tokens in windows)
        return replace(task, settings=settings)


def _describe_other(job: Job, task: PhotoTask | PeopleTask | ObjectsTask | ClipTask) -> None:
    match task:
        case ClipTask():
            check_size("The video", task.width, task.height, MAX_VIDEO_PIXELS)
            job.bytes_wanted = task.upload_bytes
        case PhotoTask(depth_model=choice) if choice:
            _require(for_depth(choice))
        case PeopleTask():
            _require(*FOR_PEOPLE)
        case ObjectsTask():
            _require(*for_objects(task.find_movers))
    if not isinstance(task, ClipTask):
        check_picture("photo", task.photo.unpack())


def _require(*models: Model) -> None:
    try:
        for model in models:
            hub.require(model)
    except hub.Unavailable as error:
        raise ProtocolError("missing-model", str(error)) from error


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:.3g} GB"
