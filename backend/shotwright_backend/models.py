"""The published models that are used by default."""

from typing import NamedTuple


class Model(NamedTuple):
    name: str
    use: str
    licence: str


WAN = Model("Wan-AI/Wan2.1-I2V-14B-720P-Diffusers", "the backbone for shots with no people", "Apache-2.0")
REALISDANCE = Model("theFoxofSky/RealisDance-DiT", "the backbone for shots with people", "see its page")
CONTROLLER = Model("ewrfcas/Uni3C", "camera control", "see its page")
DEPTH_PRO = Model("apple/DepthPro-hf", "depth and focal length, on a GPU", "research only")
ZOEDEPTH = Model("Intel/zoedepth-nyu-kitti", "depth, on a CPU", "MIT")
DETECTOR = Model("facebook/detr-resnet-50", "finding people", "Apache-2.0")
SEGMENTER = Model("facebook/sam2.1-hiera-tiny", "their outlines", "Apache-2.0")
KEYPOINTS = Model("usyd-community/vitpose-plus-base", "their keypoints", "Apache-2.0")

MODELS = (WAN, REALISDANCE, CONTROLLER, DEPTH_PRO, ZOEDEPTH, DETECTOR, SEGMENTER, KEYPOINTS)
