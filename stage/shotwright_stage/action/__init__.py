"""What moves in the set (objects, drags and pins), and what that looks like on screen. After MotionCanvas."""
