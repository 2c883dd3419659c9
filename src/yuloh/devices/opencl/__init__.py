"""The OpenCL device, which is also the model for a vendor's plug-in."""
