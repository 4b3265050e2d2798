import logging

import zmq

from shotwright_protocol.child import Child
from shotwright_protocol.messages import Failure

from .jobs import Job, Jobs
from .orders import Idle, Preload, Report, Run, Stop

log = logging.getLogger(__name__)


class Runner:
    """Feeds queued jobs to the engine process, and starts a new process after one dies."""

    def __init__(self, jobs: Jobs, preload: Preload) -> None:
        self._jobs = jobs
        self._preload: Preload | None = preload
        self._child: Child | None = None
        self._job: Job | None = None
        self._idle = False

    def sockets(self) -> list[zmq.Socket]:
        return [self._child.socket] if self._child else []

    def advance(self) -> None:
        if self._child is None:
            if not (self._preload or self._jobs.queued()):
                return
            self._child, self._idle = Child(f"{__package__}.engine_process", Report), False
        while report := self._child.receive():
            if isinstance(report, Idle):
                self._idle = True
                self._end_job(report)
            elif self._job:
                self._job.progress = report.progress
        if (code := self._child.process.poll()) is not None:
            self._recover(code)
        elif self._idle and self._preload:
            self._child.send(self._preload)
            self._idle, self._preload = False, None
        elif self._idle and (queued := self._jobs.queued()):
            self._job, self._idle = queued[0], False
            self._job.state = "running"
            self._child.send(Run(str(self._job.spool.folder)))

    def interrupt(self, job: Job | None) -> None:
        if self._child and job and job is self._job:
            self._child.send(Stop())

    def stop(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None

    def _end_job(self, report: Idle) -> None:
        if self._job:
            self._jobs.finish(self._job, report.failure, report.sha256)
            self._job = None
        elif report.failure:
            log.error("%s", report.failure.message)

    def _recover(self, code: int) -> None:
        self.stop()
        self._preload = None
        # A process that cannot even start must fail the job that wanted it, or it would be restarted for ever.
        if not self._idle and not self._job:
            self._job = next(iter(self._jobs.queued()), None)
        message = f"The server's engine process died (exit code {code}), perhaps for lack of memory. Try again."
        self._end_job(Idle(Failure("engine-died", message)))
