"""F-curves across Blender's versions. Keys are set in bulk: `keyframe_insert` is a hundred times slower."""

import collections
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import bpy
import numpy as np

_HAS_SLOTS = bpy.app.version >= (4, 4)
_LINEAR = 1


class Channel(NamedTuple):
    data_path: str
    group: str
    values: np.ndarray  # [frames, components]


def new_action(name: str, first_frame: int, channels: Iterable[Channel], kind: str = "OBJECT") -> bpy.types.Action:
    """With a key on each frame."""
    collections.deque(fill_action(action := bpy.data.actions.new(name), first_frame, channels, kind), maxlen=0)
    return action


def fill_action(
    action: bpy.types.Action, first_frame: int, channels: Iterable[Channel], kind: str = "OBJECT"
) -> Iterator[None]:
    """It yields where Blender may be given a turn."""
    holder = action
    if _HAS_SLOTS:
        strip = action.layers.new("Layer").strips.new(type="KEYFRAME")
        holder = strip.channelbag(action.slots.new(kind, action.name), ensure=True)
    for data_path, group, values in channels:
        if not np.ptp(values, axis=0).any():
            values = values[:1]
        keys = np.empty((len(values), 2), np.float32)
        keys[:, 0] = first_frame + np.arange(len(values))
        for index, keys[:, 1] in enumerate(values.T):
            curve = holder.fcurves.new(data_path, index=index)
            curve.group = holder.groups.get(group) or holder.groups.new(group)
            curve.keyframe_points.add(len(keys))
            curve.keyframe_points.foreach_set("co", keys.ravel())
            curve.keyframe_points.foreach_set("interpolation", np.full(len(keys), _LINEAR, np.int32))
            curve.update()
        yield


def curves_of(owner: bpy.types.ID, data_path: str) -> dict[int, bpy.types.FCurve]:
    """Those of its action, by component."""
    animation = owner.animation_data
    holders = [animation.action] if animation and animation.action else []
    if holders and _HAS_SLOTS:
        strips = [strip for layer in animation.action.layers for strip in layer.strips if animation.action_slot]
        holders = [strip.channelbag(animation.action_slot) for strip in strips]
    return {
        curve.array_index: curve for each in holders if each for curve in each.fcurves if curve.data_path == data_path
    }


def play(player: bpy.types.AnimData | bpy.types.NlaStrip, action: bpy.types.Action) -> None:
    player.action = action
    if _HAS_SLOTS:
        player.action_slot = action.slots[0]
