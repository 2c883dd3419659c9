import numpy as np

from yuloh.plugin import Device


class MemoryOnly(Device):
    """The least that a plug-in can be."""

    def allocate(self, nbytes):
        return np.empty(nbytes, np.uint8)

    def upload(self, buffer, data):
        buffer[:] = data

    def download(self, buffer, data):
        data[:] = buffer
