"""Matrix products by the warp-group instructions of NVIDIA's Hopper GPUs."""
