"""The fused layers, in Paddle's modules."""
