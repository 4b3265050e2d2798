"""A job's folder. Frames wait on disk as they came, so the server's memory does not grow with a shot."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shotwright_protocol.messages import PackedFrame
from shotwright_protocol.tasks import ShotTask, Task
from shotwright_stage.conditions import Conditions, Frame, check_picture
from shotwright_stage.errors import InputError


@dataclass(frozen=True)
class Spool:
    folder: Path

    @property
    def result(self) -> Path:
        return self.folder / "result"

    def write_task(self, task: Task) -> None:
        self.folder.mkdir()
        (self.folder / "task").write_bytes(msgspec.msgpack.encode(task))

    def read_task(self) -> Task:
        return msgspec.msgpack.decode((self.folder / "task").read_bytes(), type=Task)

    def write_frame(self, index: int, frame: PackedFrame) -> None:
        (self.folder / f"frame-{index}").write_bytes(msgspec.msgpack.encode(frame))

    def conditions(self, task: ShotTask) -> Conditions:
        arrays = {name: array.unpack() for name, array in task.arrays.items()}

        def frames() -> Iterator[Frame]:
            for index in range(len(arrays["w2c"])):
                packed = msgspec.msgpack.decode((self.folder / f"frame-{index}").read_bytes(), type=PackedFrame)
                render, hole_mask = check_picture("render", packed.render.unpack()), packed.hole_mask.unpack()
                if hole_mask.shape != render.shape[:2] or hole_mask.dtype != render.dtype:
                    raise InputError(f"The hole mask of frame {index} must be uint8 {render.shape[:2]}.")
                yield Frame(render, hole_mask)

        return Conditions.from_arrays(arrays, frames)
