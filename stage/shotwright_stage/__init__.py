"""Everything about a shot that is plain arrays: cameras, the set, and its renders."""
