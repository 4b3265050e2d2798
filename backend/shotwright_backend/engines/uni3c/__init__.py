"""Uni3C: a frozen Wan2.1, steered by PCDController."""
