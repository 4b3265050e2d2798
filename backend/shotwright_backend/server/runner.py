import logging
import secrets
from pathlib import Path

import zmq

from shotwright_protocol.child import Child
from shotwright_protocol.messages import Failure

from .job import Job
from .jobs import Jobs
from .orders import WAITING_FOR_FRAMES, Idle, Preload, Report, Run, Stop

log = logging.getLogger(__name__)


class Runner:
    """Feeds jobs to the engine process, and starts a new one, with its followers on other GPUs, after one dies."""

    def __init__(self, jobs: Jobs, preload: Preload, gpus: int, folder: Path) -> None:
        self._jobs, self._gpus, self._folder = jobs, gpus, folder
        self._preload: Preload | None = preload
        self._children: list[Child] = []
        self._job: Job | None = None
        self._idle = self._stopping = False
        self.tflops: float | None = None

    def sockets(self) -> list[zmq.Socket]:
        return [child.socket for child in self._children[:1]]

    def advance(self) -> None:
        if not self._children:
            if not (self._preload or self._jobs.next_job()):
                return
            self._start()
        engine = self._children[0]
        while self._children and (report := engine.receive()):
            if isinstance(report, Idle):
                self._idle, self.tflops = True, report.tflops or self.tflops
                self._end_job(report)
            elif self._job:
                self._job.hear(report.progress)
        if not self._children:
            return
        if codes := [code for child in self._children if (code := child.process.poll()) is not None]:
            self._recover(codes[0])
        elif self._idle and self._preload:
            engine.send(self._preload)
            self._idle, self._preload = False, None
        elif self._idle and (job := self._jobs.next_job()):
            self._job, self._idle, self._stopping, job.is_running = job, False, False, True
            engine.send(Run(str(job.spool.folder)))
        elif self._job and not self._stopping and (self._job not in self._jobs or self._holds_up_others(self._job)):
            self._stopping = True
            engine.send(Stop())

    def stop(self) -> None:
        while self._children:
            self._children.pop().stop()

    def _holds_up_others(self, job: Job) -> bool:
        return not job.is_whole and job.progress.stage == WAITING_FOR_FRAMES and bool(self._jobs.queued())

    def _start(self) -> None:
        team = {
            "WORLD_SIZE": str(self._gpus),
            "SHOTWRIGHT_RENDEZVOUS": (self._folder / f"team-{secrets.token_hex(8)}").as_uri(),
            # Their sockets take no password, so they must stay on this machine.
            "GLOO_SOCKET_IFNAME": "lo",
            "NCCL_SOCKET_IFNAME": "lo",
        }
        for rank in map(str, range(self._gpus)):
            environment = team | {"RANK": rank, "LOCAL_RANK": rank} if self._gpus > 1 else {}
            self._children.append(Child(f"{__package__}.engine_process", Report, environment))
        self._idle = False

    def _end_job(self, report: Idle) -> None:
        if self._job:
            self._jobs.finish(self._job, report.failure, report.sha256)
            self._job = None
        elif report.failure:
            log.error("%s", report.failure.message)
        if report.is_spent:
            self.stop()

    def _recover(self, code: int) -> None:
        self.stop()
        self._preload = None
        # A process that cannot even start must fail the job that wanted it, or it would be restarted for ever.
        if not self._idle and not self._job:
            self._job = self._jobs.next_job()
        message = f"The server's engine process died (exit code {code}), perhaps for lack of memory. Try again."
        self._end_job(Idle(Failure("engine-died", message)))
