"""From motion files in many dialects, and from other skeletons, to one kind of motion on our bodies."""
