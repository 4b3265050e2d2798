"""Named moves and borrowed ones, as keys on a real camera."""
