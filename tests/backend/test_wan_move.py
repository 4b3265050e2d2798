import dataclasses
import shutil

import numpy as np
import pytest
import torch

from shotwright_backend.engines import Models, check_job
from shotwright_backend.engines.uni3c.engine import Uni3CEngine
from shotwright_backend.engines.uni3c.wan_move import carry_along
from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.conform import Size, window_spans
from shotwright_stage.errors import InputError
from shotwright_stage.tracks import Kind, Tracks
from shotwright_stage.transfer import transferred

SILENT, SIZE = Reporter(lambda progress: None), Size(48, 32)


@pytest.fixture(scope="module")
def vectors(data):
    return dict(np.load(data / "wan_move.npz"))


def tracks_of(vectors, **changes):
    return Tracks.from_arrays(vectors | changes, len((vectors | changes)["tracks"]))


def edited(latent, tracks):
    return carry_along(torch.cat([torch.ones_like(latent[:, :4]), latent], 1), tracks, SIZE)


def test_the_latent_edit_is_the_authors(vectors, device):
    found = edited(torch.tensor(vectors["plain"], device=device), tracks_of(vectors)).cpu()
    assert (vectors["edited"] != vectors["plain"]).any(axis=1).sum() > 40
    np.testing.assert_array_equal(found[:, 4:], vectors["edited"])
    assert (found[:, :4] == 1).all()


def test_a_drag_wins_a_collision_and_a_point_that_starts_hidden_is_left_out():
    latent = torch.arange(2 * 4 * 6.0).view(1, 1, 2, 4, 6).expand(1, 16, 2, 4, 6)
    positions = np.linspace([(4, 4), (12, 4), (20, 4), (28, 4)], [(44, 28), (44, 28), (44, 28), (4, 28)], 5)
    visible, kinds = np.ones((5, 4), bool), np.uint8([Kind.OBJECT, Kind.DRAG, Kind.CAMERA, Kind.DRAG])
    visible[0, 3] = False
    expected = latent[0, 0].clone()
    expected[1, 3, 5] = latent[0, 0, 0, 0, 1]
    assert torch.equal(edited(latent, Tracks(positions, visible, kinds, np.empty((5, 0, 5))))[0, 4], expected)


def test_the_published_layout_gives_the_authors_frames(vectors, tiny_wan_move):
    engine = Uni3CEngine.load(Models(str(tiny_wan_move), camera_control=False, tracks=True), "cpu")
    settings = Settings("a red dog", negative_prompt="blur", steps=4, seed=7, camera_control=False)
    frames = np.array(list(engine.generate(transferred(vectors["image"], tracks_of(vectors)), settings, SILENT)))
    np.testing.assert_allclose(frames[::10], vectors["every_tenth_frame"], atol=1e-3, rtol=0)


def test_under_the_controller_a_later_window_answers_to_tracks_and_to_the_camera(vectors, data, tiny_wan_move):
    engine = Uni3CEngine.load(Models(str(tiny_wan_move), str(data / "Uni3C-tiny"), tracks=True), "cpu")
    first, second = window_spans(89)
    late = np.arange(89)[:, None, None] >= first.stop

    def generated(nudge=0, sideways=0):
        positions = np.linspace([(4, 4)], [(30, 10)], 89) + late * nudge
        conditions = transferred(vectors["image"], Tracks.from_arrays({"tracks": positions - late * nudge}, 89))
        conditions.cameras.w2c[first.stop :, 0, 3] += sideways
        conditions = dataclasses.replace(conditions, tracks=Tracks.from_arrays({"tracks": positions}, 89))
        return np.array(list(engine.generate(conditions, Settings(steps=2, guidance=1), SILENT)))

    plain = generated()
    for changed in (generated(nudge=16), generated(sideways=1)):
        np.testing.assert_array_equal(changed[: second.start], plain[: second.start])
        assert np.abs(changed - plain)[first.stop :].mean() > 1e-3


def test_a_backbone_with_no_track_input_is_refused_until_that_is_accepted(vectors):
    conditions = transferred(vectors["image"], tracks_of(vectors))
    with pytest.raises(InputError, match="no track input"):
        check_job("uni3c", conditions, Settings(backbone="Wan2.1-I2V"))
    check_job("uni3c", conditions, Settings(backbone="Wan2.1-I2V", follow_tracks=False))


@pytest.mark.parametrize("name", ["Wan2.1_VAE.pth", "diffusion_pytorch_model-00002-of-00002.safetensors"])
def test_an_incomplete_download_is_refused(tiny_wan_move, tmp_path, name):
    folder = shutil.copytree(tiny_wan_move, tmp_path / "Wan-Move", ignore=shutil.ignore_patterns(name))
    with pytest.raises(InputError, match=r"lacks|cannot be loaded"):
        Uni3CEngine.load(Models(str(folder), camera_control=False, tracks=True), "cpu")
