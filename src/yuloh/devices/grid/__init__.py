"""What the devices that run a grid of threads share: CUDA and OpenCL."""
