"""Camera moves by name, cameras from elsewhere, and the few keys that stand for either in Blender."""
