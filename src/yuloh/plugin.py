"""What a device plug-in builds on. docs/devices.md is the guide."""

from yuloh.core.device_memory import Array
from yuloh.core.plugins import Device

__all__ = ["Array", "Device"]
