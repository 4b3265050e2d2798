"""Objects, drags and pins: ordinary Blender objects, whose keys are the design."""
