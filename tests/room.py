"""A room that is ray traced exactly, so that any camera's true picture and depth are known. It needs only numpy."""

import numpy as np

SIZE = WIDTH, HEIGHT = 480, 320
K = np.array([[420.0, 0, WIDTH / 2], [0, 420.0, HEIGHT / 2], [0, 0, 1]])
WALL_Y, BOARD_Y = 8.0, 4.0


def pose(position=(0, 0, 1.5), tilt=-10.0, roll=0.0, pan=0.0):
    """Camera-to-world, in OpenCV's axes and a world with Z up. Degrees; a positive pan turns left."""
    tilt, roll, pan = np.radians([tilt, roll, pan])
    forward = np.array([-np.sin(pan) * np.cos(tilt), np.cos(pan) * np.cos(tilt), np.sin(tilt)])
    right = np.array([np.cos(pan), np.sin(pan), 0])
    down = np.cross(forward, right)
    matrix = np.eye(4)
    matrix[:3, 0] = np.cos(roll) * right + np.sin(roll) * down
    matrix[:3, 1] = np.cos(roll) * down - np.sin(roll) * right
    matrix[:3, 2], matrix[:3, 3] = forward, position
    return matrix


def trace(c2w, intrinsics=K, size=(WIDTH, HEIGHT), board_at=(0, 0)):
    """A green floor, a blue wall and a red board that stands in front of it: the picture, and its depth."""
    x, y = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
    rays = np.dstack([x, y, np.ones_like(x)]) @ np.linalg.inv(intrinsics).T @ c2w[:3, :3].T
    origin = c2w[:3, 3]
    with np.errstate(divide="ignore", invalid="ignore"):
        floor, wall, board = (
            (at - origin[axis]) / rays[..., axis] for axis, at in ((2, 0), (1, WALL_Y), (1, BOARD_Y + board_at[1]))
        )
        on_board = origin + board[..., None] * rays
    board[(np.abs(on_board[..., 0] - board_at[0]) > 0.5) | (on_board[..., 2] > 1.7)] = np.inf
    hits = np.stack([floor, wall, board])
    hits[~(hits > 0)] = np.inf
    depth = hits.min(0)
    points = origin + depth[..., None] * rays
    points[hits.argmin(0) == 2] -= (*board_at, 0)
    pattern = 30 * np.sin(7 * points[..., 0]) * np.sin(5 * (points[..., 1] + points[..., 2]))
    colours = np.array([(70, 150, 60), (70, 100, 190), (210, 60, 50)])[hits.argmin(0)]
    return (colours + pattern[..., None]).astype(np.uint8), depth.astype(np.float32)


def is_red(picture):
    picture = picture.astype(int)
    return (picture[..., 0] > picture[..., 1] + 70) & (picture[..., 0] > picture[..., 2] + 70)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def clip_frame(seconds):
    """The board slides to the right."""
    return trace(pose(), board_at=(0.7 * seconds, 0))[0]


def save_clip(path):
    from shotwright_stage.video.outputs import write_output

    write_output((clip_frame(at / 32) for at in range(33)), 33, 32, "uni3c", path)
