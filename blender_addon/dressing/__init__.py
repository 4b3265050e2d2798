"""Changing the set by hand: erasing points, and adding meshes as stand-ins."""
