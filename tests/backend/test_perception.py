import json
import math
from importlib.util import find_spec

import numpy as np
import pytest
import skimage.data
import torch
from transformers import DepthProConfig, DepthProForDepthEstimation

from shotwright_backend.perception import Perception
from shotwright_backend.perception.depth_pro import DepthPro
from shotwright_backend.perception.geocalib import GeoCalib
from shotwright_protocol.progress import Reporter
from shotwright_stage.errors import InputError
from tests import room


def test_zoedepth_agrees_with_measured_depth():
    photo, _, disparity = skimage.data.stereo_motorcycle()
    measured = 994.978 * 0.193001 / (disparity + 31.086)  # The calibration in scikit-image's documentation.
    depth = Perception().estimate(photo, None, "zoedepth", False, Reporter(lambda progress: None)).depth
    known = np.isfinite(disparity)
    assert np.corrcoef(depth[known], measured[known])[0, 1] > 0.9
    assert np.median(depth[known] / measured[known]) == pytest.approx(1, abs=0.25)


def test_depth_pro_turns_its_outputs_into_metres_and_a_focal_length(tmp_path):
    vit = {"model_type": "dinov2", "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 1, "patch_size": 4}
    config = DepthProConfig(
        patch_size=32,
        fusion_hidden_size=16,
        intermediate_hook_ids=[1, 0],
        intermediate_feature_dims=[16, 8],
        scaled_images_ratios=[0.5, 1.0],
        scaled_images_overlap_ratios=[0.0, 0.2],
        scaled_images_feature_dims=[12, 12],
        use_fov_model=True,
        **{f"{part}_model_config": vit | {"image_size": 32} for part in ("image", "patch", "fov")},
    )
    model = DepthProForDepthEstimation(config)
    with torch.no_grad():  # Whatever it sees, it answers an inverse depth of 0.25 and a field of view of 60 degrees.
        for last, value in ((model.head.layers[-2], 0.25), (model.fov_model.head.layers[-1], 60)):
            last.weight.zero_()
            last.bias.fill_(value)
    model.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": {"height": 64, "width": 64}}))
    estimator, photo = DepthPro(str(tmp_path)), room.trace(room.pose())[0]

    depth, focal_px = estimator(photo, None)
    assert focal_px == pytest.approx(240 / math.tan(math.radians(30)))
    np.testing.assert_allclose(depth, np.full(photo.shape[:2], 4 * focal_px / 480), rtol=1e-5)
    np.testing.assert_allclose(estimator(photo, 960.0)[0], 8, rtol=1e-5)


@pytest.mark.skipif(bool(find_spec("geocalib")), reason="GeoCalib is installed")
def test_a_missing_geocalib_says_how_to_get_it():
    with pytest.raises(InputError, match="pip install"):
        GeoCalib()
