import os
import subprocess
import sys


def test_the_environment_sets_the_flags_that_act():
    flags = {"FLAGS_cudnn_deterministic": "True", "FLAGS_cudnn_allow_tf32": "0", "FLAGS_check_nan_inf_level": "3"}
    script = (
        "import paddle; from yuloh.core.plugins import ARITHMETIC; "
        f"print(*ARITHMETIC.values(), *paddle.get_flags({list(flags)}).values())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], env={**os.environ, **flags}, text=True)
    assert printed.split() == ["False", "False", "True", "True", "False", "3"]
