"""The open jobs, and the answers to clients' requests about them."""

import logging
import shutil
import time
from pathlib import Path

from msgspec.structs import replace

from shotwright_protocol.errors import ProtocolError
from shotwright_protocol.limits import CHUNK_BYTES, MAX_OPEN_JOBS
from shotwright_protocol.messages import Chunk, Failure, Fetch, Frames, Status, Submit, Upload
from shotwright_protocol.progress import Progress
from shotwright_protocol.tasks import ClipTask, ShotTask
from shotwright_stage.conform import nearest_frames

from ..engines import check_job, steering_of, videos_read
from .default_models import DefaultModels
from .job import Job
from .kept import Kept, link_frames
from .spool import Spool

log = logging.getLogger(__name__)

_SECONDS_KEPT_RECEIVING, _SECONDS_KEPT_DONE = 600, 24 * 3600


class Jobs:
    def __init__(self, folder: Path, models: DefaultModels) -> None:
        self._folder, self._models, self._kept = folder, models, Kept(folder)
        self._open: dict[str, Job] = {}

    def __contains__(self, job: Job) -> bool:
        return self._open.get(job.id) is job

    def unfinished(self, owner: int) -> int:
        return sum(job.owner == owner and not job.is_done for job in self._open.values())

    def queued(self) -> list[Job]:
        return [job for job in self._open.values() if job.is_waiting and job.is_whole]

    def next_job(self) -> Job | None:
        early = (job for job in self._open.values() if job.is_waiting and job.can_start_early)
        return next(iter(self.queued() or early), None)

    def submit(self, request: Submit, owner: int) -> Status:
        if request.job in self._open:
            return self.status(request.job)
        if len(self._open) >= MAX_OPEN_JOBS:
            raise ProtocolError("limit", f"The server already has {MAX_OPEN_JOBS} jobs. Try again later.")
        task, spool = request.task, Spool(self._folder / request.job)
        if isinstance(task, ShotTask):
            job = self._admit_shot(request.job, spool, task)
        else:
            job = Job(request.job, spool, str(task.__struct_config__.tag))
            job.bytes_wanted = task.upload_bytes if isinstance(task, ClipTask) else 0
            spool.write_task(task)
        self._open[job.id], job.owner = job, owner
        log.info("Job %.8s accepted: %s", job.id, job.label)
        return self.status(job.id)

    def _admit_shot(self, job_id: str, spool: Spool, task: ShotTask) -> Job:
        forgotten, kept = ProtocolError("unknown-conditions", "Send the conditions again."), None
        if task.key and not task.arrays:
            if not (kept := self._kept.find(task.key)):
                raise forgotten
            task = replace(task, arrays=kept.arrays)
        conditions = spool.conditions(task)
        tracks, count = (
            task.engine == "uni3c" and steering_of(conditions, task.settings).tracks,
            len(conditions.cameras),
        )
        task = replace(task, settings=self._models.filled_in(task.settings, task.people, tracks))
        check_job(task.engine, conditions, task.settings)
        nearest_frames(task.delivery.frames, task.delivery.fps, count)
        videos = videos_read(task.engine, conditions, task.settings)
        if kept and not set(videos) <= set(kept.videos):
            raise forgotten
        label = f"{task.engine}, {count} frames of {conditions.size}" + ", from kept conditions" * bool(kept)
        job = Job(job_id, spool, label, task, videos, count * bool(videos), bytes_wanted=task.upload_bytes)
        spool.write_task(task)
        if kept:
            link_frames(kept.folder, spool.folder)
            job.frames_received = job.frames_wanted
        elif not videos:
            self._kept.keep(job)
        return job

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
        if request.frames and job.frames_received == job.frames_wanted:
            self._kept.keep(job)
        return self.status(job.id)

    def add_upload(self, request: Upload) -> Status:
        job = self._find(request.job)
        if request.offset != job.bytes_received or request.offset + len(request.data) > job.bytes_wanted:
            raise ProtocolError(
                "bad-message", f"The job has {job.bytes_received} of its {job.bytes_wanted} bytes; send the next."
            )
        with job.spool.upload.open("ab") as file:
            job.bytes_received += file.write(request.data)
        return self.status(job.id)

    def status(self, job_id: str, pictures_seen: int | None = None) -> Status:
        job = self._find(job_id)
        if not job.is_whole:
            progress = Progress("Receiving frames", job.frames_received, job.frames_wanted)
            return Status("receiving", progress, wanted=job.videos)
        if job.is_done:
            return Status("done", Progress("Done"), job.spool.result.stat().st_size, job.sha256)
        if job.is_waiting:
            return Status("queued", Progress(f"Waiting, number {self.queued().index(job) + 1} in the queue"))
        pictures, seen = ((), 0) if pictures_seen is None else job.pictures_after(pictures_seen)
        return Status("running", replace(job.progress, pictures=pictures), pictures_seen=seen)

    def fetch(self, request: Fetch) -> Chunk:
        if request.offset >= self.status(request.job).size:
            raise ProtocolError("bad-message", f"The job has no result at offset {request.offset}.")
        with self._open[request.job].spool.result.open("rb") as result:
            result.seek(request.offset)
            return Chunk(result.read(CHUNK_BYTES))

    def finish(self, job: Job, failure: Failure | None, sha256: str) -> None:
        """With no failure and no result, it was stopped, and waits its turn again unless it was cancelled."""
        job.is_running, job.is_done, job.failure, job.sha256 = False, bool(failure or sha256), failure, sha256
        if job not in self:
            self._delete(job)
        elif failure:
            log.error("Job %.8s failed: %s", job.id, failure.message)
        elif sha256:
            log.info("Job %.8s done: %s", job.id, job.label)
        if job.is_done:
            job.last_asked = time.monotonic()

    def cancel(self, job_id: str) -> None:
        job = self._open.pop(job_id, None)
        if job and not job.is_done:
            log.info("Job %.8s cancelled", job.id)
        if job and not job.is_running:  # A running job's folder goes once the engine lets go of it.
            self._delete(job)

    def drop_abandoned(self) -> None:
        self._kept.drop_old()
        for job in list(self._open.values()):
            unasked = time.monotonic() - job.last_asked
            if (job.is_done and unasked > _SECONDS_KEPT_DONE) or (
                not job.is_whole and unasked > _SECONDS_KEPT_RECEIVING
            ):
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
