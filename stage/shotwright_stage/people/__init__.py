"""Bodies on SMPL-X's skeleton: where they stand in a set, and how they are drawn for the model."""
