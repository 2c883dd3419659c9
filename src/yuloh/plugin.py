"""What a device plug-in builds on. docs/devices.md is the guide."""

from yuloh.core.plugins import Array, Device

__all__ = ["Array", "Device"]
