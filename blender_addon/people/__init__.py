"""Characters: their armatures and meshes, their clips, and the People panel."""
