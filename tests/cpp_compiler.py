"""The C++ compiler that this Python builds extensions with."""

import os
import sysconfig

COMPILER = "cl" if os.name == "nt" else (os.environ.get("CXX") or sysconfig.get_config_var("CXX")).split()[0]
