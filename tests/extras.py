"""People are rendered into the ray-traced room, so where they stand is known."""

import numpy as np

from shotwright_stage.conform import Size
from shotwright_stage.motions.clip import Reading, make_clip
from shotwright_stage.motions.recording import Poses, Recording
from shotwright_stage.people.alignment import align
from shotwright_stage.people.body_file import Shape, load_body
from shotwright_stage.people.colours import paint_body
from shotwright_stage.people.crowd import Crowd
from shotwright_stage.people.keypoints import body_keypoints
from shotwright_stage.people.mesh_rasteriser import Surface, draw_figures
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.rotations import about, to_matrices, transform
from shotwright_stage.survey import level_set
from tests import performer, room

BODY, PHOTOGRAPHED = load_body(Shape(), None), load_body(Shape("male"), None)
SIZE, K = Size(960, 640), room.K * [[2], [2], [1]]
LEVEL_VIEW = room.pose()
WALK = make_clip(Recording("walk", Poses(*performer.walk(301)), hands="flat"), BODY, Reading()).motion


def stance(x, y, degrees, scale=1.0):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:2, 3] = scale * about(2, np.radians(degrees)), (x, y)
    return matrix


def photograph(stances, random, c2w=LEVEL_VIEW, other_pose=False, false_keypoints=3):
    """With 0.5% noise and 2% of wild values in the depth, 2 px of noise in the keypoints, and some of those false."""
    poses, translations = performer.walk(1)
    if other_pose:
        poses[0, [1, 2, 4, 5, 16, 17, 18, 19]] = random.normal(0, 0.15, (8, 3))
        poses[0, [16, 17], 2] += random.uniform(-1.1, 1.1, 2)
        poses[0, 15, 1] = random.uniform(-0.7, 0.7)
    motion = make_clip(Recording("pose", Poses(poses, translations), hands="flat"), PHOTOGRAPHED, Reading()).motion
    (photo, depth), w2c = room.trace(c2w, K, SIZE), np.linalg.inv(c2w)
    surface = Surface.of(PHOTOGRAPHED.faces, *paint_body(PHOTOGRAPHED, None)[:2])
    labels, keypoints = np.zeros(depth.shape, np.uint8), []
    for number, matrix in enumerate(stances, 1):
        vertices = transform(matrix, PHOTOGRAPHED.posed(to_matrices(motion.rotations[0]), motion.root[0]))
        own = draw_figures(surface, vertices, K, w2c, SIZE).body_depth
        in_front = (own > 0) & (own < depth)
        depth[in_front], labels[in_front] = own[in_front], number
        seen = transform(w2c @ matrix, body_keypoints(motion.joints(PHOTOGRAPHED)[0])) @ K.T
        found = np.column_stack([seen[:, :2] / seen[:, 2:] + random.normal(0, 2, (17, 2)), random.uniform(0.75, 1, 17)])
        false = random.choice(17, false_keypoints, replace=False)
        found[false, :2] += random.normal(0, 60, (false_keypoints, 2))
        found[false[::2], 2] = 0.5
        keypoints.append(found)
    depth *= random.normal(1, 0.005, depth.shape) * np.where(
        random.random(depth.shape) < 0.02, random.uniform(0, 2, depth.shape), 1
    )
    return (
        PhotoSet(photo, depth, K),
        Crowd(labels, np.array(keypoints)),
        [transform(each, motion.root[0]) for each in stances],
    )


def placed(photo_set, crowd, number=1):
    level, _ = level_set(photo_set, None)
    matrix, how = align(WALK.joints(BODY)[0], BODY.height, photo_set, level, crowd, number)
    return matrix, how, level


def degrees_between(matrix, truth):
    turn = matrix[:3, :3] @ truth[:3, :3].T
    return abs(np.degrees(np.arctan2(turn[1, 0], turn[0, 0])))


def alignment_errors(seed):
    """Of the root, the heading, and the height after a 10 m walk."""
    random = np.random.default_rng(seed)
    truth = stance(
        random.uniform(-0.9, 0.9), random.uniform(3, 3.6), random.uniform(0, 360), random.uniform(0.85, 1.05)
    )
    c2w = room.pose(tilt=random.uniform(-14, -6), roll=random.uniform(-3, 3))
    photo_set, crowd, (root,) = photograph([truth], random, c2w, other_pose=seed % 2)
    matrix, _, level = placed(photo_set, crowd)
    in_room = c2w @ np.linalg.inv(level.c2w()) @ matrix  # The error in the level counts too.
    start, end = transform(in_room, WALK.root[[0, -1]])
    return np.linalg.norm(start - root), degrees_between(matrix, truth), abs(end[2] - start[2])
