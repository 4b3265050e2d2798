"""A job's folder. Frames wait on disk as they came, so the server's memory does not grow with a shot."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from shotwright_protocol.arrays import unpack_all
from shotwright_protocol.messages import PackedFrame
from shotwright_protocol.tasks import ShotTask, Task
from shotwright_stage.conditions import Conditions, Figures, Frame, check_picture
from shotwright_stage.errors import InputError


@dataclass(frozen=True)
class Spool:
    folder: Path

    @property
    def result(self) -> Path:
        return self.folder / "result"

    @property
    def upload(self) -> Path:
        return self.folder / "upload"

    def write_task(self, task: Task) -> None:
        self.folder.mkdir()
        (self.folder / "task").write_bytes(msgspec.msgpack.encode(task))

    def read_task(self) -> Task:
        return msgspec.msgpack.decode((self.folder / "task").read_bytes(), type=Task)

    def write_frame(self, index: int, frame: PackedFrame) -> None:
        (draft := self.folder / "arriving").write_bytes(msgspec.msgpack.encode(frame))
        draft.replace(self.folder / f"frame-{index}")  # The engine may be waiting for it.

    def conditions(self, task: ShotTask, wait: Callable[[], None] = lambda: None) -> Conditions:
        """`wait` is called again and again for as long as a frame has not come."""
        arrays = unpack_all(task.arrays)

        def stored(names: tuple[str, ...]) -> Iterator[dict[str, np.ndarray]]:
            for index in range(len(arrays["w2c"])):
                while not (path := self.folder / f"frame-{index}").exists():
                    wait()
                packed = msgspec.msgpack.decode(path.read_bytes(), type=PackedFrame)
                yield {name: packed[name].unpack() for name in names if name in packed}

        def frames() -> Iterator[Frame]:
            for planes in stored(Frame._fields):
                _check_plane(planes, "hole_mask", np.uint8, check_picture("render", planes["render"]).shape[:2])
                yield Frame(**planes)

        def figures() -> Iterator[Figures]:
            for planes in stored(Figures._fields):
                _check_plane(planes, "hands", np.uint8, check_picture("body", planes["body"]).shape)
                _check_plane(planes, "body_depth", np.float32, arrays["image"].shape[:2])
                yield Figures(**planes)

        return replace(Conditions.from_arrays(arrays, frames, figures if task.people else None), key=task.key)


def _check_plane(planes: dict[str, np.ndarray], name: str, dtype: type, shape: tuple[int, ...]) -> None:
    if name in planes and (planes[name].dtype, planes[name].shape) != (dtype, shape):
        raise InputError(f"Each frame's {name} must be {dtype.__name__} {shape}.")
