"""A server's settings: its file, and over that the command's options."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from shotwright_protocol.address import DEFAULT_PORT, Address
from shotwright_protocol.tasks import EngineName
from shotwright_stage.errors import InputError, reading
from shotwright_stage.text_file import read_text

DEFAULT_FILE = Path.home() / ".config/shotwright/server.toml"
DEFAULT_STATE = Path.home() / ".local/state/shotwright"

_MODELS = ("backbone", "human_backbone", "track_backbone", "motioncanvas_backbone", "controller", "draft_lora")


class Config(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """`shotwright serve --help` says what each means."""

    bind: str = "127.0.0.1"
    host: str | None = None
    encrypt: bool = False
    state: str | None = None
    quota: Annotated[float, Meta(gt=0, le=1e6)] = 50
    engine: EngineName | None = None
    allow: tuple[str, ...] = ()
    backbone: str | None = None
    human_backbone: str | None = None
    track_backbone: str | None = None
    motioncanvas_backbone: str | None = None
    controller: str | None = None
    draft_lora: str | None = None
    gpus: Annotated[int, Meta(ge=1, le=64)] = 1
    memory: Annotated[float, Meta(ge=0)] | None = None

    @property
    def address(self) -> Address:
        return Address.parse(self.bind)

    @property
    def is_private(self) -> bool:
        return self.encrypt or not self.address.is_loopback

    @property
    def state_folder(self) -> Path:
        return Path(self.state).expanduser().resolve() if self.state else DEFAULT_STATE

    @property
    def jobs_folder(self) -> Path:
        """Servers on several ports may share the default folder's keys, but each has its own queue."""
        port = self.address.port
        return self.state_folder / ("jobs" if self.state or port == DEFAULT_PORT else f"jobs-{port}")

    @property
    def jobs_lock(self) -> Path:
        return self.jobs_folder / "lock"


def read_config(path: Path | None, options: Mapping[str, Any]) -> Config:
    """Of `options`, those count that are named like a field and were given."""
    path, config = path or next(filter(Path.exists, [DEFAULT_FILE]), None), Config()
    if path:
        with reading(path, "a server's settings, in TOML"):
            config = _from_folder(msgspec.convert(tomllib.loads(read_text(path)), Config), path.parent)
    given = {name: options[name] for name in Config.__struct_fields__ if options.get(name) not in (None, (), [])}
    try:
        return msgspec.convert(
            {name.replace("_", "-"): value for name, value in (asdict(config) | given).items()}, Config
        )
    except msgspec.ValidationError as error:
        raise InputError(f"An option is out of range: {str(error).replace('$.', '--')}.") from error


def _from_folder(config: Config, folder: Path) -> Config:
    """A relative path starts at the file, as a service's working folder may be any."""

    def model(name: str | None) -> Any:
        return str((folder / name).resolve()) if name and (folder / name).exists() else name

    state = config.state and str(folder / Path(config.state).expanduser())
    models = {name: model(getattr(config, name)) for name in _MODELS}
    return replace(config, state=state, allow=tuple(map(model, config.allow)), **models)
