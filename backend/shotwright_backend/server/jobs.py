"""The open jobs, and the answers to clients' requests about them."""

import logging
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from shotwright_protocol.errors import ProtocolError
from shotwright_protocol.limits import CHUNK_BYTES, MAX_OPEN_JOBS
from shotwright_protocol.messages import Chunk, Failure, Fetch, Frames, Status, Submit, Upload
from shotwright_protocol.progress import Progress
from shotwright_protocol.tasks import ClipTask, ShotTask
from shotwright_stage.conform import nearest_frames
from shotwright_stage.steering import reads_tracks

from ..engines import Models, check_job, steering_of, videos_read
from .spool import Spool

log = logging.getLogger(__name__)

_SECONDS_KEPT_UNASKED = {"receiving": 600, "done": 24 * 3600}


class DefaultModels(NamedTuple):
    """For jobs that name none."""

    backbone: str | None
    human_backbone: str | None
    track_backbone: str | None
    controller: str | None

    def backbone_for(self, people: bool, tracks: bool) -> str | None:
        return self.human_backbone if people else self.track_backbone if tracks else self.backbone

    def first(self) -> Models:
        """What to load before any job comes."""
        people = bool(self.human_backbone and not self.backbone)
        backbone = self.backbone or self.human_backbone or self.track_backbone
        return Models(backbone, self.controller, people=people, tracks=reads_tracks(backbone or ""))


@dataclass
class Job:
    id: str
    spool: Spool
    label: str
    frames_wanted: int
    frames_received: int = 0
    bytes_wanted: int = 0
    bytes_received: int = 0
    videos: tuple[str, ...] = ()
    state: Literal["receiving", "queued", "running", "done"] = "receiving"
    progress: Progress = field(default_factory=lambda: Progress("Starting"))
    failure: Failure | None = None
    sha256: str = ""
    last_asked: float = field(default_factory=time.monotonic)

    def queue_if_whole(self) -> None:
        received = (self.frames_received, self.bytes_received) == (self.frames_wanted, self.bytes_wanted)
        if self.state == "receiving" and received:
            self.state = "queued"


class Jobs:
    def __init__(self, folder: Path, models: DefaultModels) -> None:
        self._folder, self._models = folder, models
        self._open: dict[str, Job] = {}

    def unfinished(self) -> int:
        return sum(job.state != "done" for job in self._open.values())

    def queued(self) -> list[Job]:
        return [job for job in self._open.values() if job.state == "queued"]

    def submit(self, request: Submit) -> Status:
        if request.job in self._open:
            return self.status(request.job)
        if len(self._open) >= MAX_OPEN_JOBS:
            raise ProtocolError("limit", f"The server already has {MAX_OPEN_JOBS} jobs. Try again later.")
        task, job = request.task, Job(request.job, Spool(self._folder / request.job), "photo", frames_wanted=0)
        if isinstance(task, ShotTask):
            conditions, settings = job.spool.conditions(task), task.settings
            tracks = task.engine == "uni3c" and steering_of(conditions, settings).tracks
            settings = replace(
                settings,
                backbone=settings.backbone or self._models.backbone_for(task.people, tracks),
                controller=settings.controller or self._models.controller,
            )
            task, count = replace(task, settings=settings), len(conditions.cameras)
            check_job(task.engine, conditions, settings)
            nearest_frames(task.delivery.frames, task.delivery.fps, count)
            job.label = f"{task.engine}, {count} frames of {conditions.size}"
            job.videos = videos_read(task.engine, conditions, settings)
            job.frames_wanted = count if job.videos else 0
        if isinstance(task, ClipTask):
            job.label = "clip"
        job.bytes_wanted = task.upload_bytes if isinstance(task, ShotTask | ClipTask) else 0
        job.queue_if_whole()
        job.spool.write_task(task)
        self._open[job.id] = job
        log.info("Job %.8s accepted: %s", job.id, job.label)
        return self.status(job.id)

    def add_frames(self, request: Frames) -> Status:
        job = self._find(request.job)
        if request.first != job.frames_received or request.first + len(request.frames) > job.frames_wanted:
            raise ProtocolError(
                "bad-message", f"The job has {job.frames_received} of its {job.frames_wanted} frames; send the next."
            )
        if not all(set(job.videos) <= set(frame) <= {*job.videos, "body_depth"} for frame in request.frames):
            raise ProtocolError("bad-message", f"Each of this job's frames must hold {', '.join(job.videos)}.")
        for frame in request.frames:
            job.spool.write_frame(job.frames_received, frame)
            job.frames_received += 1
        job.queue_if_whole()
        return self.status(job.id)

    def add_upload(self, request: Upload) -> Status:
        job = self._find(request.job)
        if request.offset != job.bytes_received or request.offset + len(request.data) > job.bytes_wanted:
            raise ProtocolError(
                "bad-message", f"The job has {job.bytes_received} of its {job.bytes_wanted} bytes; send the next."
            )
        with job.spool.upload.open("ab") as file:
            job.bytes_received += file.write(request.data)
        job.queue_if_whole()
        return self.status(job.id)

    def status(self, job_id: str) -> Status:
        job = self._find(job_id)
        if job.state == "receiving":
            return Status(
                job.state, Progress("Receiving frames", job.frames_received, job.frames_wanted), wanted=job.videos
            )
        if job.state == "queued":
            return Status(job.state, Progress(f"Waiting, number {self.queued().index(job) + 1} in the queue"))
        if job.state == "running":
            return Status(job.state, job.progress)
        return Status(job.state, Progress("Done"), job.spool.result.stat().st_size, job.sha256)

    def fetch(self, request: Fetch) -> Chunk:
        if request.offset >= self.status(request.job).size:
            raise ProtocolError("bad-message", f"The job has no result at offset {request.offset}.")
        with self._open[request.job].spool.result.open("rb") as result:
            result.seek(request.offset)
            return Chunk(result.read(CHUNK_BYTES))

    def finish(self, job: Job, failure: Failure | None, sha256: str) -> None:
        job.state, job.failure, job.sha256, job.last_asked = "done", failure, sha256, time.monotonic()
        if job.id not in self._open:
            self._delete(job)
        elif failure:
            log.error("Job %.8s failed: %s", job.id, failure.message)
        else:
            log.info("Job %.8s done: %s", job.id, job.label)

    def cancel(self, job_id: str) -> Job | None:
        job = self._open.pop(job_id, None)
        if job and job.state != "done":
            log.info("Job %.8s cancelled", job.id)
        if job and job.state != "running":  # A running job's folder goes once the engine lets go of it.
            self._delete(job)
        return job

    def drop_abandoned(self) -> None:
        for job in list(self._open.values()):
            if time.monotonic() - job.last_asked > _SECONDS_KEPT_UNASKED.get(job.state, float("inf")):
                self.cancel(job.id)

    def _delete(self, job: Job) -> None:
        shutil.rmtree(job.spool.folder, ignore_errors=True)

    def _find(self, job_id: str) -> Job:
        job = self._open.get(job_id)
        if job is None:
            raise ProtocolError("unknown-job", "The server no longer has this job; it may have restarted. Try again.")
        job.last_asked = time.monotonic()
        if job.failure:
            raise ProtocolError(job.failure.code, job.failure.message)
        return job
