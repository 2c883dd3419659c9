"""Checks of the installation."""

import re

import paddle


def _parts(version: str) -> list[int]:
    if not isinstance(version, str):
        raise TypeError(f"require_version: a version must be a string, not {version!r}")
    if not re.fullmatch(r"\d+(\.\d+){0,3}", version):
        raise ValueError(f'require_version: a version must look like "2.4.0", not {version!r}')
    return [*map(int, version.split(".")), 0, 0, 0][:4]


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless `paddle.__version__` is within the bounds."""
    ours = _parts(paddle.__version__)
    if not _parts(min_version) <= ours <= (ours if max_version is None else _parts(max_version)):
        raise RuntimeError(
            f"Paddle {min_version} to {max_version or 'any'} is needed, and this is {paddle.__version__}"
        )


def run_check() -> None:
    """Compute a product and its gradient on the current device, and say whether they are right."""
    with paddle.base.dygraph.guard():
        x = paddle.ones([256, 256], requires_grad=True)
        paddle.matmul(x, x).sum().backward()
        if not (x.grad == 512).all():
            raise RuntimeError(f"run_check: a gradient on {paddle.get_device()} came out wrong")
    print(f"PaddlePaddle is installed successfully! It runs on yuloh, on {paddle.get_device()}.")
