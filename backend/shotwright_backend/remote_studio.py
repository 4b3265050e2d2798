"""Has a server do what a LocalStudio does, so that the command line uses either alike."""

import hashlib
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from shotwright_protocol.client import Client, new_job_id
from shotwright_protocol.errors import ProtocolError, is_passing
from shotwright_protocol.scores import Score
from shotwright_protocol.tasks import Delivery, EngineName, Settings
from shotwright_stage.atomic import put_in_place
from shotwright_stage.conditions import Conditions
from shotwright_stage.errors import reading
from shotwright_stage.video.outputs import write_output

from .take_record import record_of


class RemoteStudio:
    def __init__(self, client: Client) -> None:
        self._client, self.estimate, self.find_people = client, client.estimate, client.find_people
        self.outline, self.track_clip = client.outline, client.track_clip

    def default_engine(self) -> EngineName:
        return self._client.hello().default_engine

    @property
    def tflops(self) -> float | None:
        return self._client.hello().tflops

    def shoot(
        self,
        engine: EngineName,
        conditions: Conditions,
        settings: Settings,
        delivery: Delivery,
        path: Path,
        take: Path | None = None,
    ) -> Score | None:
        """The job is named after all that decides it, so the same command takes up where one was cut off."""
        digest, suffix = conditions.digest(), path.suffix.lower()
        delivery = replace(delivery, container=suffix[1:] if suffix in (".mp4", ".mov") else "npy")
        described = digest or new_job_id(), engine, settings, delivery, path.resolve(), take and _digest_of(take)
        job = hashlib.sha256(ascii(described).encode()).hexdigest()[:32]
        request = engine, conditions.arrays(), conditions.videos, bool(conditions.figures), settings, delivery
        self._client.hello()  # With no server there, there will be no job to take up.
        path.parent.mkdir(parents=True, exist_ok=True)
        partial, keeps_partial = path.parent / f".shotwright-{job}.partial", False
        try:
            with self._client.holding(job):
                with partial.open("a+b") as file:  # First, so that a folder that cannot be written costs no GPU time.
                    self._client.submit_shot(job, *request, take, digest)
                    score = self._client.collect(job, file)
                if suffix in (".mp4", ".mov", ".npy"):
                    put_in_place(partial, path)
                else:
                    frames = np.load(partial, mmap_mode="r")
                    # An array does not say which models the server chose.
                    record = "" if engine == "previs" else record_of(settings, None)
                    write_output(frames, len(frames), delivery.fps, engine, path, record)
                    del frames  # Windows will not delete a mapped file.
        except ProtocolError as error:
            if not (digest and is_passing(error)):
                raise
            keeps_partial = partial.stat().st_size > 0
            raise ProtocolError(error.code, f"{error} The same command then takes the job up again.") from error
        finally:
            if not keeps_partial:
                partial.unlink(missing_ok=True)
        return score


def _digest_of(path: Path) -> str:
    with reading(path, "a video"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
