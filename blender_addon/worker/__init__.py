"""The add-on's second process. It reads photos, compiles, rasterises and waits on the network, so Blender need not.

It runs as the top-level package `worker`, and knows nothing of bpy.
"""
