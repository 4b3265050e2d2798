"""Characters for `shotwright shot`."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shotwright_stage.cameras import Cameras
from shotwright_stage.conform import MODEL_FPS
from shotwright_stage.errors import InputError
from shotwright_stage.level import Level
from shotwright_stage.motions.clip import Reading, make_clip
from shotwright_stage.motions.motion import Motion
from shotwright_stage.motions.motion_file import read_recording
from shotwright_stage.people.alignment import align
from shotwright_stage.people.body import Body
from shotwright_stage.people.body_file import load_body
from shotwright_stage.people.cast import Actor
from shotwright_stage.people.colours import paint_body
from shotwright_stage.people.crowd import Crowd
from shotwright_stage.people.follow import follow_offsets
from shotwright_stage.people.hamer import hand_fitter
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.rotations import to_matrices, transform, turn

_BATCH = 32


@dataclass(frozen=True)
class Character:
    body: Body
    motion: Motion  # at the model's rate, and as long as the shot
    actor: Actor  # in the character's own space until it is placed
    centres: np.ndarray  # [F,3], in the same space as the actor

    def moved(self, matrix: np.ndarray) -> "Character":
        actor = dataclasses.replace(self.actor, vertices=lambda at: transform(matrix, self.actor.vertices(at)))
        return dataclasses.replace(self, actor=actor, centres=transform(matrix, self.centres))

    def followed_by(self, cameras: Cameras) -> Cameras:
        w2c = cameras.w2c.copy()
        w2c[:, :3, 3] -= turn(w2c[:, :3, :3], follow_offsets(self.centres, MODEL_FPS))
        return Cameras(cameras.K, w2c)


def read_characters(
    motions: Sequence[Path], hamers: Sequence[Path], smplx: Path | None, frames: int, say: Callable[[str], None]
) -> list[Character]:
    if len(hamers) > len(motions):
        raise InputError("Each --hamer goes with a --motion, in the same order.")
    seconds, characters = np.arange(frames) / MODEL_FPS, []
    for at, path in enumerate(motions):
        recording = read_recording(path)
        body = load_body(recording.shape, smplx)
        clip, paint = make_clip(recording, body, Reading()), paint_body(body, smplx)
        say(f"{path.name}: {clip.summary} {body.name}, in {paint.description}.")
        motion = Motion(*clip.motion.at(seconds), MODEL_FPS)
        hands = hand_fitter(hamers[at], seconds * clip.motion.fps, body.faces, paint.mano) if at < len(hamers) else None
        actor = Actor(body.faces, paint.colours, paint.hands, _posing(body, motion), hands)
        characters.append(Character(body, motion, actor, motion.root))
    return characters


def stand_in_set(
    characters: Sequence[Character], photo_set: PhotoSet, level: Level, crowd: Crowd, say: Callable[[str], None]
) -> list[Character]:
    placed = []
    for number, character in enumerate(characters, 1):
        body = character.body
        in_level_world, how = align(character.motion.joints(body)[0], body.height, photo_set, level, crowd, number)
        say(f"Character {number}: {how}")
        placed.append(character.moved(np.linalg.inv(level.c2w()) @ in_level_world))
    return placed


def _posing(body: Body, motion: Motion) -> Callable[[int], np.ndarray]:
    lock = threading.Lock()

    @functools.lru_cache(2)
    def batch(number: int) -> np.ndarray:
        frames = slice(number * _BATCH, (number + 1) * _BATCH)
        return body.posed(to_matrices(motion.rotations[frames]), motion.root[frames])

    def vertices(frame: int) -> np.ndarray:
        with lock:
            return batch(frame // _BATCH)[frame % _BATCH]

    return vertices
