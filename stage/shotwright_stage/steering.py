"""Which of a shot's controls reach the diffusion model. The panel, the command line and the server all ask here."""

from typing import NamedTuple

from .errors import InputError


class Steering(NamedTuple):
    camera: bool  # the controller, with the point render
    people: bool  # RealisDance
    tracks: bool  # Wan-Move
    caveat: str = ""  # what is honoured only in part

    def __str__(self) -> str:
        return " and ".join(name for name in self._fields[:3] if getattr(self, name))


def steer(camera: bool, people: bool, things_move: bool, follow_tracks: bool, backbone: str | None = None) -> Steering:
    """`things_move` is whether the shot has objects, drags, pins or a clip's motion."""
    obstacle = ""
    if people:
        obstacle = "RealisDance, which animates the people, has no track input"
    elif not follow_tracks:
        obstacle = "Following tracks is switched off"
    elif backbone and not reads_tracks(backbone):
        obstacle = f"{backbone} is not named as Wan-Move is, so it is taken to have no track input"
    if not obstacle:
        return Steering(camera, people, tracks=things_move or not camera or bool(backbone))
    if not camera and (things_move or not people):
        raise InputError(f"{obstacle}, and there is no camera control, so nothing would carry the shot's motion.")
    caveat = f"{obstacle}. Objects, drags and pins reach the video only through the point render."
    return Steering(camera, people, False, caveat * things_move)


def reads_tracks(backbone: str) -> bool:
    """Wan-Move's files cannot be told from plain Wan's, so its name has to say."""
    last_parts = backbone.replace("\\", "/").rstrip("/").split("/")[-3:]  # The hub's cache adds two folders.
    named = last_parts[0] if last_parts[-2:-1] == ["snapshots"] else last_parts[-1]
    return "wanmove" in "".join(filter(str.isalpha, named.lower()))
