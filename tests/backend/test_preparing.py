"""Footage of the ray-traced room, in each layout, whose true cameras, depth and boxes are known."""

import struct

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from shotwright_backend.training.clip_file import list_clips, read_clip
from shotwright_backend.training.footage import Cut, parse_size
from shotwright_backend.training.preparing import prepare_plain, prepare_posed
from shotwright_backend.training.synthetic import Scene
from shotwright_backend.training.views import Lens
from shotwright_stage.cameras import project, unproject
from shotwright_stage.conform import Size
from shotwright_stage.errors import InputError
from shotwright_stage.rotations import transform
from shotwright_stage.tracks import Kind
from shotwright_stage.video.outputs import write_output
from tests import room

SIZE, CROPPED = Size(240, 160), Size(208, 160)
K = room.K * [[0.5], [0.5], [1]]
UNITS = 3.7  # of the cameras' world, in a metre
CUT = Cut(frames=9, size=CROPPED)
INNER = np.s_[:, 16:-16]


@pytest.fixture(scope="module")
def footage():
    """Half a second at 32 fps: each frame's w2c, picture and depth."""
    poses = [room.pose((0.04 * at, 0.01 * at, 1.5), pan=0.3 * at) for at in range(17)]
    views = [room.trace(pose, K, SIZE) for pose in poses]
    w2c = np.linalg.inv(poses)
    w2c[:, :3, 3] *= UNITS
    return w2c, np.array([picture for picture, _ in views]), np.array([depth for _, depth in views]) * UNITS


def write_colmap(folder, footage, binary):
    """As COLMAP's "Output Format" page has it. A fifth of the points are outliers, and one image has none."""
    w2c, pictures, depths = footage
    (model := folder / "sparse/0").mkdir(parents=True)
    (folder / "images").mkdir()
    seen = unproject(depths[0], K)[5::15, 5::15].reshape(-1, 3)
    seen[::5] *= 1.6
    points, images = transform(np.linalg.inv(w2c[0]), seen.astype(float)), []
    for at in np.random.default_rng(0).permutation(len(w2c)).tolist():
        Image.fromarray(pictures[at]).save(folder / "images" / (name := f"frame {at}.png"))
        pose = *np.roll(Rotation.from_matrix(w2c[at, :3, :3]).as_quat(), 1), *w2c[at, :3, 3]
        features = [(1.5, 2.5, -1)] * (at != 3) + [(*xy, 7 + n) for n, xy in enumerate(project(seen, K))] * (at == 0)
        images.append((100 - at, pose, name, features))
    camera = *SIZE, K[0, 0], K[1, 1], *K[:2, 2]
    if binary:
        (model / "cameras.bin").write_bytes(struct.pack("<QIiQQ4d", 1, 5, 1, *camera))
        records = [struct.pack("<Q3d3BdQII", 7 + n, *point, 9, 9, 9, 0.3, 1, 100, n) for n, point in enumerate(points)]
        (model / "points3D.bin").write_bytes(struct.pack("<Q", len(records)) + b"".join(records))
        records = [
            struct.pack(f"<I7dI{len(name) + 1}sQ", number, *pose, 5, name.encode(), len(features))
            + b"".join(struct.pack("<ddq", *feature) for feature in features)
            for number, pose, name, features in images
        ]
        (model / "images.bin").write_bytes(struct.pack("<Q", len(records)) + b"".join(records))
    else:
        lines = {"cameras": [(5, "PINHOLE", *camera)], "images": []}
        lines["points3D"] = [(7 + n, *point, 9, 9, 9, 0.3, 100, n) for n, point in enumerate(points)]
        for number, pose, name, features in images:
            lines["images"] += [(number, *pose, 5, name), [value for feature in features for value in feature]]
        for name, rows in lines.items():
            (model / f"{name}.txt").write_text(
                "# A comment\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows)
            )


def write_realestate(folder, footage, as_video):
    w2c, pictures, _ = footage
    stamps = [250_000 + 31_250 * at for at in range(len(w2c))]
    lens = K[0, 0] / SIZE.width, K[1, 1] / SIZE.height, 0.5, 0.5, 0, 0
    rows = [
        f"{stamp} " + " ".join(f"{x:.9f}" for x in (*lens, *pose[:3].ravel()))
        for stamp, pose in zip(stamps, w2c, strict=True)
    ]
    (folder / "0a1b.txt").write_text("\n".join(["https://www.youtube.com/watch?v=abc-123", *rows, ""]))
    if as_video:
        write_output([pictures[-1]] * 8 + list(pictures), 25, 32, "previs", folder / "abc-123.mp4")
    else:
        (folder / "0a1b").mkdir()
        for stamp, picture in zip(stamps, pictures, strict=True):
            Image.fromarray(picture).save(folder / f"0a1b/{stamp}.png")


def prepared(source, footage, out):
    """With a monocular depth whose scale and shift are both wrong."""
    prepare_posed(
        [source], out, CUT._replace(fps=32), None, lambda picture, focal: footage[2][0][INNER] / 9 + 1, "a room", print
    )
    (path,) = list_clips(out)
    return read_clip(path)


@pytest.mark.parametrize("layout", ["colmap text", "colmap binary", "realestate frames", "realestate video"])
def test_posed_footage_gives_the_true_cameras_depth_and_renders(footage, tmp_path, layout):
    write = write_colmap if "colmap" in layout else write_realestate
    write(tmp_path, footage, layout.endswith(("binary", "video")))
    (video, conditions, prompt), (w2c, pictures, depths) = prepared(tmp_path, footage, tmp_path / "out"), footage
    assert prompt == "a room"
    assert np.abs(video - pictures[::2, *INNER].astype(int)).mean() < 2
    relative = conditions.cameras.relative_to(conditions.cameras.w2c[0])
    np.testing.assert_allclose(relative.w2c, w2c[::2] @ np.linalg.inv(w2c[0]), atol=1e-6)
    np.testing.assert_allclose(relative.K[0], K - [[0, 0, 16], [0, 0, 0], [0, 0, 0]], atol=1e-5)
    assert np.median(np.abs(conditions.source.photo_set.depth / depths[0][INNER] - 1)) < (
        1e-3 if "colmap" in layout else 0.03
    )
    render, holes = list(conditions.frames())[-1]
    missed, unmoved = (np.abs(each - video[-1].astype(int))[holes == 0].mean() for each in (render, video[0]))
    assert missed < unmoved / 2


def test_damaged_layouts_are_refused_with_their_cause(footage, tmp_path):
    write_colmap(project := tmp_path / "project", footage, binary=True)
    images = project / "sparse/0/images.bin"
    images.write_bytes(images.read_bytes()[:-5])
    with pytest.raises(InputError, match="cut short"):
        prepared(project, footage, tmp_path / "out")
    (project / "sparse/0/cameras.bin").write_bytes(struct.pack("<QIiQQ5d", 1, 5, 7, *SIZE, 1, 1, 1, 1, 1))
    with pytest.raises(InputError, match="image_undistorter"):
        prepared(project, footage, tmp_path / "out")
    write_realestate(tmp_path, footage, as_video=False)
    (tmp_path / "0a1b/250000.png").unlink()
    with pytest.raises(InputError, match="lacks 1 frame"):
        prepared(tmp_path / "0a1b.txt", footage, tmp_path / "out")
    with pytest.raises(InputError, match="multiples of 16"):
        parse_size("100x64")
    assert not (tmp_path / "out").exists()


def test_a_distorted_picture_is_straightened():
    lens, ideal = Lens(SIZE, K, np.array([-0.2, 0, 0, 0])), np.array([0.4, -0.3])
    x, y = project(np.append(ideal * (1 - 0.2 * ideal @ ideal), 1), K)
    columns, rows = np.meshgrid(np.arange(SIZE.width) + 0.5, np.arange(SIZE.height) + 0.5)
    spot = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 4).astype(np.float32)
    moments = cv2.moments(lens.straightened(spot, CROPPED))
    found = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    np.testing.assert_allclose(found, project(np.append(ideal, 1), lens.pinhole(SIZE, CROPPED)), atol=0.1)


def test_plain_footage_gives_tracks_from_flow_and_boxes_from_masks(tmp_path):
    pictures = [room.trace(room.pose(), K, SIZE, board_at=(0.02 * at, 0))[0] for at in range(17)]
    write_output(pictures, 17, 32, "previs", tmp_path / "board.mp4")
    (tmp_path / "board.prompt.txt").write_text("A board slides.\n")
    (tmp_path / "masks/board").mkdir(parents=True)
    for at, picture in enumerate(pictures):
        Image.fromarray(room.is_red(picture) * np.uint8(3)).save(tmp_path / f"masks/board/{at}.png")
    said, sources = [], [tmp_path / "absent.mp4", tmp_path / "board.mp4"]
    assert prepare_plain(sources, tmp_path / "out", CUT, tmp_path / "masks", "", said.append) == 1
    assert "absent.mp4 is left out" in said[0]

    _, conditions, prompt = read_clip(*list_clips(tmp_path / "out"))
    tracks, (rows, columns) = conditions.tracks, np.nonzero(room.is_red(pictures[-1])[INNER])
    assert prompt == "A board slides."
    np.testing.assert_array_equal(
        tracks.boxes[-1, :, :4], [(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]
    )
    starts, box = tracks.positions[0], tracks.boxes[0, 0]
    on_board = ((starts > box[:2] + 8) & (starts < box[2:4] - 8)).all(axis=1) & tracks.visible[0]
    moved = np.median((tracks.positions[-1] - starts)[on_board], axis=0)
    np.testing.assert_allclose(moved, (tracks.boxes[-1, 0, 0] - box[0], 0), atol=1.5)


def test_a_synthetic_clip_does_what_its_conditions_say(shotwright, tmp_path):
    shotwright("prepare", "synthetic", "--count=1", "--seed=4", "--size=96x64", "-o", tmp_path)
    (video, conditions, _), scene = read_clip(*list_clips(tmp_path)), Scene.random(4, 0)
    assert scene.travel.any() and (scene.starts != scene.ends).any()
    tracks = conditions.tracks
    for kind in (Kind.CAMERA, Kind.OBJECT):
        columns, rows = tracks.positions[:, tracks.visible.all(axis=0) & (tracks.kinds == kind)].astype(int).T
        assert (
            np.median(np.abs(video[0, rows[:, 0], columns[:, 0]] - video[-1, rows[:, -1], columns[:, -1]].astype(int)))
            < 8
        )
    render, holes = list(conditions.frames())[-1]
    assert np.median(np.abs(render - video[-1].astype(int))[holes == 0]) < 8
    shotwright("prepare", "synthetic", "--masks", tmp_path, "-o", tmp_path, fails="--masks goes with `plain`")
