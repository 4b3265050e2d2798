"""Made-up performances and body models, in SMPL-X's conventions. It needs only numpy, and none of our code."""

from pathlib import Path

import numpy as np

OPEN_BODY = Path(__file__).parents[1] / "stage/shotwright_stage/people/open_body.npz"
SPEED = 1.0


def walk(frames=60, fps=30):
    """Y up, heading along +Z at SPEED, with the left arm waving: poses [T,55,3] and translations [T,3]."""
    time = np.arange(frames) / fps
    stride, poses = np.sin(2 * np.pi * time), np.zeros((frames, 55, 3))
    poses[:, 0, 1] = 0.08 * stride
    poses[:, 1, 0], poses[:, 2, 0] = -0.35 * stride - 0.1, 0.35 * stride - 0.1
    poses[:, 4, 0], poses[:, 5, 0] = (0.15 + 0.4 * np.maximum(sign * np.cos(2 * np.pi * time), 0) for sign in (1, -1))
    poses[:, 16, 2], poses[:, 17, 2] = -0.5 + 0.5 * stride, 1.1
    poses[:, 18, 1], poses[:, 19, 1] = -1.0, 0.7
    poses[:, 15, 1] = 0.3 * stride
    poses[:, 25:37, 2], poses[:, 40:52, 2] = -0.3, 0.3
    return poses, np.column_stack([0 * time, 1.3 + 0 * time, SPEED * time])


def save_walk(path, frames=60, fps=30):
    poses, translations = walk(frames, fps)
    np.savez(path, poses=poses.reshape(frames, -1), trans=translations, mocap_frame_rate=fps)
    return path


def smplx_model(seed, shapes=400):
    """Random, but with every key and size of the real files, and near enough to a human to stand upright."""
    random, source, count = np.random.default_rng(seed), np.load(OPEN_BODY), 10475
    kept = np.sort(random.choice(len(source["v_template"]), count, replace=False))
    vertices = source["v_template"][kept].astype(np.float64)
    joints = source["J_regressor"] @ source["v_template"]
    regressor = np.exp(-((vertices - joints[:, None]) ** 2).sum(2) / 0.06**2) + 1e-12
    return {
        "v_template": vertices,
        "f": np.minimum(np.searchsorted(kept, source["f"][:20908]), count - 1).astype(np.uint32),
        "shapedirs": random.standard_normal((count, 3, shapes), np.float32) * 0.003,
        "posedirs": random.standard_normal((count, 3, 486), np.float32) * 0.004,
        "J_regressor": regressor / regressor.sum(1, keepdims=True),
        "weights": source["weights"][kept].astype(np.float64),
        "kintree_table": source["kintree_table"].astype(np.uint32),
        **{f"hands_mean{side}": random.normal(0, 0.3, 45) for side in "lr"},
        **{f"hands_components{side}": np.eye(45) for side in "lr"},
        "lmk_faces_idx": np.arange(51),
        "lmk_bary_coords": np.full((51, 3), 1 / 3),
        "joint2num": np.array({"Pelvis": 0}),
    }


def bvh(names=None, frames=40):
    """A T-posed skeleton in centimetres, with a twist bone in each forearm. It walks, and lowers its right arm."""
    names = names or (lambda name: name)
    order = []

    def joint(name, offset, *children):
        channels = "6 Xposition Yposition Zposition" if name == "Hips" else "3"
        head = f"{'ROOT' if name == 'Hips' else 'JOINT'} {names(name)}\n{{\nOFFSET {' '.join(map(str, offset))}\n"
        order.append(name)
        inner = "".join(child() for child in children) or "End Site\n{\nOFFSET 0 0 3\n}\n"
        return f"{head}CHANNELS {channels} Zrotation Xrotation Yrotation\n{inner}}}\n"

    def chain(*links):
        return lambda: joint(*links[0], *([chain(*links[1:])] if links[1:] else []))

    def arm(side, x):
        parts = ("Shoulder", 5, 18), ("Arm", 13, 0), ("ForeArm", 28, 0), ("ForeArmTwist", 12, 0), ("Hand", 14, 0)
        return chain(*((side + name, (x * along, up, 0)) for name, along, up in parts))

    def leg(side, x):
        parts = ("UpLeg", (9 * x, -6, 0)), ("Leg", (0, -45, 0)), ("Foot", (0, -43, 0)), ("ToeBase", (0, -5, 14))
        return chain(*((side + name, offset) for name, offset in parts))

    def chest():
        return joint("Spine1", (0, 18, 0), chain(("Neck", (0, 24, 0)), ("Head", (0, 10, 0))), *map(arm, sides, (1, -1)))

    sides = "Left", "Right"
    text = joint("Hips", (0, 0, 0), lambda: joint("Spine", (0, 12, 0), chest), *map(leg, sides, (1, -1)))
    rows = []
    for time in np.arange(frames) / 30:
        stride = 20 * np.sin(2 * np.pi * time)
        angles = {"LeftUpLeg": (0, stride, 0), "RightUpLeg": (0, -stride, 0), "RightArm": (70, 0, 0)}
        angles |= {"LeftLeg": (0, 15, 0), "RightLeg": (0, 15, 0), "Head": (0, 0, 40 * time)}
        rows.append(
            " ".join(map(str, [0, 100, 100 * time, *(a for name in order for a in angles.get(name, (0, 0, 0)))]))
        )
    return f"HIERARCHY\n{text}MOTION\nFrames: {frames}\nFrame Time: 0.033333\n" + "\n".join(rows) + "\n"


def smplx_vertices(folder, gender, kind, poses, translations, betas, flat_hands):
    """What the smplx package makes of these parameters."""
    import smplx
    import torch

    options = {"use_pca": False, "flat_hand_mean": flat_hands, "num_betas": len(betas), "batch_size": len(poses)}
    model = smplx.SMPLX(str(folder), gender=gender, ext=kind, **options)
    names = "global_orient", "body_pose", "jaw_pose", "leye_pose", "reye_pose", "left_hand_pose", "right_hand_pose"
    parts = dict(zip(names, np.split(poses, [1, 22, 23, 24, 25, 40], axis=1), strict=True))
    parts |= {"transl": translations, "betas": np.tile(betas[: model.num_betas], (len(poses), 1))}
    return (
        model(**{name: torch.tensor(part).float().flatten(1) for name, part in parts.items()}).vertices.detach().numpy()
    )
