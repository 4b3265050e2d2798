import dataclasses
import json
import shutil

import numpy as np
import pytest
import scipy.fft
import torch
from diffusers import WanTransformer3DModel

from shotwright_backend.engines import Models, check_job
from shotwright_backend.engines.motioncanvas import signals
from shotwright_backend.engines.motioncanvas.engine import MotionCanvasEngine
from shotwright_backend.engines.motioncanvas.model import MotionCanvasTransformer
from shotwright_backend.engines.motioncanvas.recipe import Recipe, read_recipe
from shotwright_backend.engines.motioncanvas.release import track_map
from shotwright_backend.engines.wan.denoiser import Prompt
from shotwright_backend.engines.wan.weights import load_backbone
from shotwright_backend.engines.wan.window_report import WindowReport
from shotwright_protocol.client import Client
from shotwright_protocol.errors import Cancelled, ProtocolError
from shotwright_protocol.messages import Poll, Status
from shotwright_protocol.progress import Reporter
from shotwright_protocol.tasks import Settings
from shotwright_stage.cameras import Cameras, translation
from shotwright_stage.conditions import Earlier
from shotwright_stage.conform import Size, Windowing, window_spans
from shotwright_stage.errors import InputError
from shotwright_stage.photo_set import PhotoSet
from shotwright_stage.scenery import Scenery
from shotwright_stage.shot import Shot
from shotwright_stage.tracks import Kind, Tracks
from shotwright_stage.transfer import transferred
from tests import room
from tests.backend.tensors import guided, relative_error
from tests.conftest import serving
from tests.jobs import shoot, submit

SILENT, SIZE, QUICK = Reporter(lambda progress: None), Size(48, 32), Settings(steps=2, guidance=1)
PHOTO = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)


@pytest.fixture(scope="module")
def vectors(data):
    return dict(np.load(data / "motioncanvas.npz"))


@pytest.fixture(scope="module")
def released(data, tiny_wan_move, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "released"
    shutil.copytree(tiny_wan_move, folder, ignore=shutil.ignore_patterns("diffusion_pytorch_model*"))
    return shutil.copytree(data / "MotionCanvas-tiny", folder, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def trained(tiny_models, tmp_path_factory):
    """The auto-regressive variant, with random weights where training would have left some."""
    folder = tmp_path_factory.mktemp("models") / "trained"
    shutil.copytree(tiny_models[1], folder, ignore=shutil.ignore_patterns("transformer"))
    backbone = load_backbone(tiny_models[1], torch.float32)
    torch.manual_seed(0)
    model = MotionCanvasTransformer.from_backbone(backbone, window_frames=17, context_frames=5)
    for weight in (model.box_embedding.weight, model.track_embedding[2].weight):
        torch.nn.init.normal_(weight, std=0.3)
    model.save_pretrained(folder / "transformer")
    return folder


def loaded(folder, **settings):
    return MotionCanvasEngine.load(Models.for_motioncanvas(Settings(backbone=str(folder), **settings)), "cpu")


@pytest.fixture(scope="module")
def engines(trained, released):
    return {"trained": loaded(trained), "released": loaded(released)}


def moving(frames, track_shift=0, box_shift=0):
    positions = np.linspace([(4, 4), (40, 20), (20, 28)], [(30, 10), (10, 8), (24, 4)], frames) + track_shift
    boxes = np.linspace([(2, 2, 14, 14, 3)], [(20, 12, 32, 24, 3)], frames) + box_shift
    return transferred(PHOTO, Tracks.from_arrays({"tracks": positions, "boxes": boxes}, frames))


def generated(engine, conditions, settings=QUICK, report=SILENT, windows=None):
    return np.array(list(engine.generate(conditions, settings, report, windows)))


@pytest.mark.parametrize("frames", [5, 17, 81])
def test_a_track_is_its_start_and_its_lowest_cosines(frames):
    positions = np.random.default_rng(0).uniform(0, SIZE, (frames, 3, 2))
    paths, expected = positions / SIZE * 2 - 1, np.zeros((10, 3, 2))
    expected[:frames] = scipy.fft.dct(paths, axis=0)[:10] / frames
    expected[0] = paths[0]
    np.testing.assert_allclose(signals.track_coefficients(positions, SIZE), expected.swapaxes(0, 1), atol=1e-6)


def test_handles_are_all_shown_and_the_other_kinds_share_the_rest():
    kinds = np.repeat([Kind.CAMERA, Kind.OBJECT, Kind.PIN, Kind.DRAG], [120, 200, 4, 7])
    visible = np.tile(np.arange(len(kinds)) < len(kinds) - 1, (5, 1))
    chosen = signals.choose_tracks(Tracks(np.zeros((5, len(kinds), 2)), visible, kinds, np.empty((5, 0, 5))), 100)
    assert np.bincount(kinds[chosen]).tolist() == [45, 0, 45, 4, 6]


def test_it_starts_as_its_backbone_ignores_padding_and_learns_from_both_signals():
    torch.manual_seed(0)
    backbone = WanTransformer3DModel((1, 2, 2), 2, 12, 36, text_dim=8, freq_dim=16, ffn_dim=32, num_layers=2)
    model, boxes = MotionCanvasTransformer.from_backbone(backbone), torch.randn(3, 16, 2, 4, 6)
    given = torch.randn(3, 36, 2, 4, 6), torch.tensor([10.0, 500, 900]), torch.randn(3, 4, 8)
    samples = [torch.rand(count, 10, 2) * 2 - 1 for count in (0, 7, 100)]
    model.enable_gradient_checkpointing()
    together = model(*given, None, *signals.batch_tracks(samples), boxes)
    alone = model(*(each[1:2] for each in given), None, samples[1][None], None, boxes[1:2])
    assert relative_error(together[0], backbone(*given).sample[0]) < 1e-5
    assert relative_error(together[1], alone[0]) < 1e-5
    together.square().mean().backward()
    assert model.box_embedding.weight.grad.any()
    assert model.track_embedding[2].weight.grad.any()


@torch.inference_mode()
def test_the_engine_runs_what_the_trainer_trains(engines, trained):
    engine, window = engines["trained"], moving(17)
    vae, tail = engine.encoders.vae, np.random.default_rng(1).random((5, 32, 48, 3), np.float32)
    encoded, noisy = engine._encode(window, tail, WindowReport(SILENT)), torch.randn(1, 16, 5, 4, 6)
    (prompt,), time = encoded.prompts([engine.encoders.text("a dog")]), torch.tensor([637.0])
    (found,) = engine.denoiser(engine.denoiser.prepare([prompt], encoded.controls), noisy, time, guided(0))

    def latents(video):
        return vae.encode(video[None].split([1, 4, 4, 4, 4], 2))

    clip = torch.cat([torch.tensor(tail).permute(3, 0, 1, 2) * 2 - 1, torch.zeros(3, 12, 32, 48)], 1)
    given = signals.given_condition(latents(clip), 5)
    tracks = signals.batch_tracks([signals.track_coefficients(window.tracks.positions, SIZE)])
    model, boxes = (
        MotionCanvasTransformer.from_pretrained(trained / "transformer"),
        signals.box_video(window.tracks, SIZE),
    )
    expected = model(torch.cat([noisy, given], 1), time, prompt.text, prompt.image, *tracks, latents(boxes))
    assert given[0, :4].mean((0, 2, 3)).tolist() == [1, 1, 0, 0, 0]
    assert relative_error(found, expected) < 1e-4


@torch.inference_mode()
def test_the_release_takes_the_authors_inputs_and_gives_their_velocity(engines, vectors):
    engine, tracks = engines["released"], Tracks.from_arrays(vectors, 17)
    np.testing.assert_array_equal(list(engine.denoiser.backbone.box_maps(tracks, SIZE)), vectors["box_maps"])
    np.testing.assert_allclose(track_map(tracks, SIZE, (5, 4, 6)), vectors["track_map"], atol=1e-5, rtol=0)
    encoded = engine._encode(transferred(vectors["image"], tracks), None, WindowReport(SILENT))
    job = engine.denoiser.prepare([Prompt(engine.encoders.text("a red dog"), *encoded.photos[0])], encoded.controls)
    (found,) = engine.denoiser(job, torch.tensor(vectors["noisy"]), torch.tensor([637.0]), guided(0))
    assert relative_error(found, torch.tensor(vectors["velocity"])) < 1e-4


def test_a_server_gives_the_authors_frames_and_times_cancels_and_refuses(released, trained, vectors, tmp_path):
    shot = transferred(vectors["image"], Tracks.from_arrays(vectors, 17)).arrays(), []
    with serving(tmp_path, "--motioncanvas-backbone", released) as server, Client(server.address) as other:
        settings = {"prompt": "a red dog", "negative_prompt": "blur", "steps": 4, "seed": 7}
        frames = shoot(server.address, other.hello().default_engine, shot=shot, **settings)
        np.testing.assert_allclose(frames[::4], vectors["every_fourth_frame"], atol=1e-3, rtol=0)

        def watch(progress):
            if progress.stage == "Sampling" and progress.seconds_left:
                jobs = [submit(other, "motioncanvas", shot, steps=1) for _ in range(2)]
                assert other._connection.ask(Poll(jobs[1]), Status).progress.seconds_left > 0
                raise Cancelled

        with pytest.raises(Cancelled):
            shoot(server.address, "motioncanvas", watch, shot, steps=1000)
        assert shoot(server.address, "motioncanvas", shot=shot, steps=1, backbone=str(trained)).shape == frames.shape
        for backbone, cause in (("/absent", "no model folder"), (str(tmp_path), "not a MotionCanvas model")):
            with pytest.raises(ProtocolError, match=cause):
                submit(other, "motioncanvas", shot, backbone=backbone)
    assert server.log().count("done: motioncanvas") == 4


@pytest.mark.parametrize(("name", "count"), [("trained", 27), ("released", 51)])
def test_a_later_window_answers_to_tracks_and_boxes_and_the_earlier_is_kept(engines, name, count, tmp_path):
    engine = engines[name]
    first, second = window_spans(count, 0, engine._recipe.windowing)
    late, plain = (
        12 * (np.arange(count) >= first.stop)[:, None, None],
        generated(engine, moving(count), windows=tmp_path),
    )
    assert plain.shape == (count, 32, 48, 3)
    for conditions in (moving(count, track_shift=late), moving(count, box_shift=late)):
        (tmp_path / "1.npy").unlink()
        heard = []
        changed = generated(engine, conditions, report=Reporter(heard.append), windows=tmp_path)
        assert min(each.step for each in heard if each.stage == "Sampling") == QUICK.steps
        np.testing.assert_array_equal(changed[: second.start], plain[: second.start])
        assert np.abs(changed - plain)[first.stop :].mean() > 1e-3


def test_a_take_is_extended(engines):
    take = np.random.default_rng(2).integers(0, 256, (9, 32, 48, 3), np.uint8)
    frames = generated(engines["trained"], dataclasses.replace(moving(18), earlier=Earlier(9, take.__iter__)))
    assert len(frames) == 18
    np.testing.assert_array_equal(frames[:4].astype(np.uint8), take[:4])
    np.testing.assert_allclose(frames[4], take[4] / 255, atol=1e-5)


@pytest.mark.parametrize("windowing", [Windowing(5, 1), Windowing(17, 5), Windowing(49, 17)])
def test_windows_of_any_length_cover_the_shot(windowing):
    for count in range(1, 200):
        spans = window_spans(count, 0, windowing)
        assert (spans[0].start, spans[-1].stop) == (0, count)
        assert max(map(len, spans)) <= windowing.longest
        assert {spans[at].stop - span.start for at, span in enumerate(spans[1:])} <= {windowing.overlap}


def test_a_prompt_changes_where_the_client_said_whatever_the_models_windows():
    conditions, settings = Recipe(8, 8, 1, 49).windowed(moving(145), Settings("one", ("two",)))
    assert [span.start for span in conditions.windows()] == [0, 32, 64, 96]
    assert list(map(settings.prompt_of, range(4))) == ["one", "one", "two", "two"]


def test_conditions_with_only_depth_get_the_cameras_tracks(engines):
    photo, depth = room.trace(room.pose())
    cameras = Cameras.posed(room.K, np.array([translation((0.1 * at, 0, 0)) for at in range(5)]), np.ones(5))
    conditions = Shot(Scenery(PhotoSet(photo, depth, room.K)), cameras, Size.of(photo), 4).conditions()
    start, end = engines["trained"]._fitted(conditions, QUICK)[0].tracks.positions[[0, -1]]
    assert len(start) > 50
    columns, rows = start.astype(int).T
    np.testing.assert_allclose(start[:, 0] - end[:, 0], 0.4 * room.K[0, 0] / depth[rows, columns], atol=0.01)

    boxed = dataclasses.replace(conditions, tracks=Tracks.from_arrays({"boxes": moving(5).tracks.boxes}, 5))
    both = engines["trained"]._fitted(boxed, QUICK)[0].tracks
    assert (len(both.kinds), both.boxes.tolist()) == (len(start), boxed.tracks.boxes.tolist())
    with pytest.raises(InputError, match="needs tracks"):
        check_job("motioncanvas", dataclasses.replace(boxed, source=None), Settings(backbone="any"))


@pytest.mark.parametrize(
    ("changes", "settings", "cause"),
    [
        ({}, {"backbone": None}, "folder"),
        ({}, {"controller": "any"}, "no controller"),
        ({}, {"control_end": 0.5}, "no control strength"),
        ({}, {"follow_tracks": False}, "only by tracks"),
        ({}, {"quality": "draft"}, "no draft"),
        ({}, {"later_prompts": ("a",)}, "too few"),
        ({"figures": list}, {}, "characters"),
        ({"tracks": None}, {}, "needs tracks"),
    ],
)
def test_what_cannot_be_honoured_is_refused(changes, settings, cause):
    with pytest.raises(InputError, match=cause):
        check_job("motioncanvas", dataclasses.replace(moving(5), **changes), Settings(**{"backbone": "any"} | settings))


def test_a_wrong_or_damaged_model_is_refused(released, trained, tiny_models, tmp_path):
    with pytest.raises(InputError, match="not a MotionCanvas model"):
        loaded(tiny_models[1])
    with pytest.raises(InputError, match="Use --engine motioncanvas"):
        check_job("uni3c", moving(5), Settings(backbone=str(trained)))
    config = json.loads((trained / "transformer/config.json").read_bytes())
    (tmp_path / "transformer").mkdir()
    (tmp_path / "transformer/config.json").write_text(json.dumps(config | {"context_frames": 16}))
    with pytest.raises(InputError, match=r"4n \+ 1"):
        read_recipe(tmp_path)

    stored = torch.load(released / "model.pt", weights_only=True)["module"]
    del stored["pipe.bbox_zeroconv.conv.bias"]
    torch.save({"state_dict": stored}, tmp_path / "model.pt")
    with pytest.raises(InputError, match="lacks the files of Wan"):
        loaded(tmp_path)
    shutil.copy(released / "config.json", tmp_path)
    with pytest.raises(InputError, match="lacks 1 tensor"):
        loaded(tmp_path)
    torch.save({"module": stored, "hook": shutil.which}, tmp_path / "model.pt")
    with pytest.raises(InputError, match="cannot be loaded"):
        loaded(tmp_path)
