import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shotwright_stage.cameras import Cameras
from shotwright_stage.cloud import Cloud
from shotwright_stage.conditions_file import write_conditions
from shotwright_stage.conform import Size
from shotwright_stage.depth import contract_far, edge_mask
from shotwright_stage.level import Level
from shotwright_stage.moves.move import Move
from shotwright_stage.moves.path import cameras_for
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.rasteriser import rasterise
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from tests import room


def test_depth_rules_match_the_vectors(shared):
    vectors = np.load(shared / "conformance/render/points_camera_only.npz")
    depth = np.load(shared / "conformance/render/scene_depth.npz")["depth"]
    far = vectors["contracted_depth_far"]
    np.testing.assert_allclose(contract_far(depth), np.where(far > 0, far, depth), rtol=1e-6)
    assert (edge_mask(contract_far(depth)) != vectors["edge_mask"]).mean() <= 1e-4


def by_definition(x, y, z, colours, size):
    radius = 0.004 * min(size)
    colour, clear, count = np.zeros((*size[::-1], 3)), np.ones(size[::-1]), np.zeros(size[::-1])
    columns, rows = np.meshgrid(np.arange(size.width) + 0.5, np.arange(size.height) + 0.5)
    for at in np.argsort(z, kind="stable"):
        if z[at] > 0:
            near = np.s_[
                max(int(y[at]) - 6, 0) : max(int(y[at]) + 7, 0), max(int(x[at]) - 6, 0) : max(int(x[at]) + 7, 0)
            ]
            alpha = 1 - ((columns[near] - x[at]) ** 2 + (rows[near] - y[at]) ** 2) / radius**2
            hit = (alpha > 0) & (count[near] < 8)
            colour[near] += (hit * alpha * clear[near])[..., None] * colours[at]
            clear[near] *= 1 - hit * alpha
            count[near] += hit
    return colour + 127.5 * clear[..., None], count == 0


@settings(max_examples=12)
@given(st.integers(17, 1100), st.integers(17, 1100), st.integers(0, 99))
def test_any_size_follows_the_definition(width, height, seed):
    random, size = np.random.default_rng(seed), Size(width, height)
    # Clusters over two corners and a tile's edge, with ties in depth and points behind the camera.
    centres = np.array([(0, 0), (width, height), (16, 64)]).repeat(700, axis=0)
    x, y = (centres + random.integers(-640, 640, centres.shape) / 64).T
    z = random.choice([-1, 0.5, 1, 2, 4], len(x))
    colours = random.integers(0, 256, (len(x), 3), dtype=np.uint8)
    cloud = Cloud(np.column_stack([x * z, y * z, z]).astype(np.float32), colours)
    frame = rasterise(cloud, np.eye(3), np.eye(4), size)
    render, holes = by_definition(x, y, z, colours, size)
    np.testing.assert_array_equal(frame.hole_mask, holes * 255)
    assert np.abs(frame.render - render).max() <= 1.01


@pytest.mark.parametrize("count", [0, 5])
def test_nothing_in_view_is_all_grey_holes(count):
    cloud = Cloud(np.zeros((count, 3), np.float32), np.zeros((count, 3), np.uint8))
    frame = rasterise(cloud, room.K, np.eye(4), Size(64, 48))
    assert (frame.render == 127).all()
    assert (frame.hole_mask == 255).all()


def test_missing_depth_is_a_hole_and_costs_no_neighbours():
    photo, depth = room.trace(room.pose())
    whole = len(Cloud.of(PhotoSet(photo, depth, room.K)).points)
    depth[20:60, 20:60] = 0
    cloud = Cloud.of(PhotoSet(photo, depth, room.K))
    assert len(cloud.points) == whole - 40 * 40
    assert rasterise(cloud, room.K, np.eye(4), Size.of(photo)).hole_mask[23:57, 23:57].all()


def test_memory_does_not_grow_with_the_frame_count(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    scenery = Scenery(PhotoSet(*room.trace(room.pose()), room.K))

    def peak(frames):
        cameras = cameras_for([Move("orbit", "left")], Cameras.still(room.K, frames), 4, Level(0, 0, 0).up)
        tracemalloc.start()
        write_conditions(Shot(scenery, cameras, scenery.photo_set.size, 4).conditions(), tmp_path / "c.npz")
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(2)
    frame_bytes = room.WIDTH * room.HEIGHT * 4
    assert peak(200) - peak(20) < 15 * frame_bytes
