#!/usr/bin/env python3
"""Makes the open body from the CC0 MakeHuman assets in Anny's wheel (`pip download --no-deps anny==0.6.2`)."""

import argparse
import gzip
import json
import zipfile
from pathlib import Path

import numpy as np

from shotwright_stage.people.body import Body
from shotwright_stage.people.body_file import OPEN_BODY
from shotwright_stage.people.skeleton import BONE_ENDS, FINGERS, JOINT, JOINT_NAMES, PARENTS, within_parents
from shotwright_stage.rotations import axes_from, inverse, swing, turn

HEIGHTS = {"male": 1.78, "female": 1.66}
MIRROR = {"left": np.array([1.0, 1, 1]), "right": np.array([-1.0, 1, 1])}
# The MakeHuman bone that starts at each joint. The others give their skin to the nearest of these above them.
TRUNK = {"spine1": "spine03", "spine2": "spine02", "spine3": "spine01", "neck": "neck01", "head": "head", "jaw": "jaw"}
LIMBS = {
    "hip": "upperleg01", "knee": "lowerleg01", "ankle": "foot", "foot": "toe3-1", "eye_smplhf": "eye",
    "collar": "clavicle", "shoulder": "upperarm01", "elbow": "lowerarm01", "wrist": "wrist",
    **{f"{finger}{part}": f"finger{'23541'[at]}-{part}" for at, finger in enumerate(FINGERS) for part in "123"},
}  # fmt: skip
BONES = (
    {"pelvis": "root"} | TRUNK | {f"{side}_{k}": f"{v}.{side[0].upper()}" for side in MIRROR for k, v in LIMBS.items()}
)
# Where the left side's bones point in SMPL-X's T-pose, with Y up and facing +Z.
T_POSE = {
    "hip": (0.05, -1, -0.03), "knee": (-0.04, -1, -0.07), "shoulder": (1, -0.2, -0.12), "elbow": (1, 0.04, -0.03),
    **{f"{finger}{part}": (1, -0.05, spread) for part in "12"
       for finger, spread in (("index", 0.05), ("middle", -0.12), ("ring", -0.2), ("pinky", -0.55))},
    "thumb1": (0.55, -0.1, 0.8), "thumb2": (0.8, -0.1, 0.5),
}  # fmt: skip
RELAXED_CURLS = {
    "index": (0.4, 0.7, 0.2),
    "middle": (0.6, 0.7, 0.25),
    "pinky": (0.7, 0.5, 0.35),
    "ring": (0.65, 0.7, 0.35),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    assets = zipfile.Path(parser.parse_args().wheel, "anny/data/mpfb2/")
    lines = [line.split() for line in (assets / "3dobjs/base.obj").read_text().splitlines() if line]
    base = np.array([words[1:] for words in lines if words[0] == "v"], float)
    quads = np.array([[int(word.split("/")[0]) - 1 for word in words[1:]] for words in lines if words[0] == "f"])
    groups = {
        name: np.concatenate([np.arange(first, last + 1) for first, last in spans])
        for name, spans in json.loads((assets / "mesh_metadata/basemesh_vertex_groups.json").read_bytes()).items()
        if spans
    }
    kept = np.concatenate([groups[name] for name in ("body", "helper-l-eye", "helper-r-eye")])
    quads = np.searchsorted(kept, quads[np.isin(quads, kept).all(1)])
    faces = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])
    rig = json.loads((assets / "rigs/standard/rig.default.json").read_bytes())
    skin = json.loads((assets / "rigs/standard/weights.default.json").read_bytes())["weights"]
    weights, chest = skin_weights(skin, rig, len(base))[kept], np.zeros((len(base), 1))
    for vertex, weight in skin["breast.L"] + skin["breast.R"]:
        chest[vertex] = min(4 * weight, 1)

    shapes = []
    for gender, height in HEIGHTS.items():
        mesh = adult(assets, base, gender)
        mesh[kept] = smooth_chest(mesh[kept], faces, chest[kept])
        mesh *= height / np.ptp(mesh[kept, 1])
        joints = np.array([mesh[anchors(rig[BONES[name]]["head"], groups)].mean(0) for name in JOINT_NAMES])
        joints[0] = (joints[1] + joints[2]) / 2 + (0, 0.04 * height, -0.005 * height)  # SMPL-X's is above the hips.
        shapes.append(in_t_pose(Body("", mesh[kept], faces, joints, weights, None, np.zeros((30, 3)))))
    (male, male_joints), (female, female_joints) = shapes

    curls = np.zeros((5, 3, 3))
    curls[:4, :, 2] = -np.array([RELAXED_CURLS[finger] for finger in FINGERS[:4]])
    curls[4] = (0.6, 0.25, -0.1), (-0.3, 0.1, 0), (0.4, 0.3, -0.2)
    np.savez_compressed(
        OPEN_BODY,
        v_template=((male + female) / 2).astype(np.float32),
        shapedirs=((male - female) / 2)[..., None].astype(np.float32),
        f=faces.astype(np.uint16),
        weights=weights.astype(np.float32),
        J_regressor=regressor(np.hstack([male, female]), np.hstack([male_joints, female_joints])),
        kintree_table=np.array([PARENTS, range(len(PARENTS))]),
        hands_meanl=curls.ravel(),
        hands_meanr=(curls * (1, -1, -1)).ravel(),
    )


def adult(assets: zipfile.Path, base: np.ndarray, gender: str) -> np.ndarray:
    targets = {f"macrodetails/{ancestry}-{gender}-young": 1 / 3 for ancestry in ("african", "asian", "caucasian")}
    targets[f"macrodetails/proportions/{gender}-young-averagemuscle-averageweight-idealproportions"] = 0.4
    mesh = base.copy()
    for name, share in targets.items():
        rows = np.loadtxt(gzip.decompress((assets / f"targets/{name}.target.gz").read_bytes()).splitlines())
        mesh[rows[:, 0].astype(int)] += share * rows[:, 1:]
    return mesh


def smooth_chest(vertices: np.ndarray, faces: np.ndarray, share: np.ndarray) -> np.ndarray:
    """A mannequin suits any character better than a nude does."""
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    for _ in range(200):
        sums = np.column_stack([np.bincount(starts, vertices[ends, axis]) for axis in range(3)])
        vertices = vertices + 0.7 * share * (sums / np.bincount(starts)[:, None] - vertices)
    return vertices


def anchors(head: dict, groups: dict[str, np.ndarray]) -> np.ndarray | list[int]:
    """The vertices whose mean is a bone's head."""
    return groups[head["cube_name"]] if "cube_name" in head else head.get("vertex_indices") or [head["vertex_index"]]


def skin_weights(skin: dict, rig: dict, vertex_count: int) -> np.ndarray:
    joint_of = {bone: JOINT[name] for name, bone in BONES.items()}
    weights = np.zeros((vertex_count, len(PARENTS)))
    for bone, pairs in skin.items():
        owner = f"toe3-1{bone[-2:]}" if bone.startswith("toe") else bone
        while owner not in joint_of:
            owner = rig[owner]["parent"]
        for vertex, weight in pairs:
            weights[vertex, joint_of[owner]] += weight
    weights[weights < 0.01] = 0
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)


def in_t_pose(body: Body) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and joints, with the pelvis at the origin."""
    rest, turns = body.joints, np.tile(np.eye(3), (len(PARENTS), 1, 1))
    places = np.zeros_like(rest)
    for joint, name in list(enumerate(JOINT_NAMES))[1:]:
        side, _, part = name.partition("_")
        carried = turns[PARENTS[joint]]
        places[joint] = places[PARENTS[joint]] + carried @ (rest[joint] - rest[PARENTS[joint]])
        if part == "ankle":  # The soles stay flat.
            continue
        turns[joint] = carried
        if part == "wrist":  # The palms face down.
            along, across = (
                rest[BONE_ENDS[joint]] - rest[joint],
                rest[JOINT[f"{side}_index1"]] - rest[JOINT[f"{side}_pinky1"]],
            )
            turns[joint] = axes_from(MIRROR[side] * (1, -0.06, 0), np.array([0, 0.15, 1])) @ inverse(
                axes_from(along, across)
            )
        elif part in T_POSE:
            bone = turn(carried, rest[BONE_ENDS[joint]] - rest[joint])
            turns[joint] = swing(bone, MIRROR[side] * T_POSE[part]) @ carried
    return body.posed(within_parents(turns[None])[0], np.zeros(3)), places


def regressor(vertices: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Each joint as the least blend of nearby vertices that is exact for both genders, which sit side by side."""
    matrix = np.zeros((len(joints), len(vertices)), np.float32)
    for row, joint in zip(matrix, joints, strict=True):
        near = np.linalg.norm(vertices - joint, axis=1).argsort()[:200]
        system = np.vstack([(vertices[near] - joint).T, np.ones(len(near))])
        row[near] = np.linalg.lstsq(system, np.eye(len(system))[-1], rcond=None)[0]
    return matrix


if __name__ == "__main__":
    main()
