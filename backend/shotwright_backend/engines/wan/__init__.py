"""What both diffusion engines run on: Wan2.1, the networks that attach to it, and how all that is made quick."""
