"""Write `lacking.txt`: the names that Paddle has and yuloh lacks, from which `yuloh check` knows what to report."""

import argparse
import importlib
import json
import pkgutil
import subprocess
import sys
import types
import warnings
from pathlib import Path

TARGET = Path(__file__).resolve().parents[2] / "src" / "yuloh" / "cli" / "lacking.txt"


def members(path: str) -> list[str] | None:
    """The attributes and submodules of a module or a class, without what it only took from other libraries."""
    try:
        owner = pkgutil.resolve_name(path)
    except Exception:
        return None
    if not isinstance(owner, (types.ModuleType, type)):
        return None

    def is_own(name: str) -> bool:
        value = getattr(owner, name, None)
        home = value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", None)
        return isinstance(owner, type) or not isinstance(home, str) or home.startswith("paddle") or home == "builtins"

    modules = [found.name for found in pkgutil.iter_modules(getattr(owner, "__path__", ()))]
    return sorted(name for name in {*filter(is_own, dir(owner)), *modules} if not name.startswith("__"))


def our_owners() -> dict[str, object]:
    """Every module of yuloh's `paddle`, and the classes that programs reach into."""
    import paddle

    names = [found.name for found in pkgutil.walk_packages(paddle.__path__, "paddle.")]
    names = [name for name in ["paddle", *names] if not name.startswith(("paddle.fluid", "paddle.testing"))]
    modules = {name: importlib.import_module(name) for name in names if not name.endswith("__main__")}
    classes = ["Tensor", "nn.Layer", "optimizer.Optimizer", "static.Program", "static.Executor", "inference.Config"]
    return modules | {f"paddle.{name}": pkgutil.resolve_name(f"paddle.{name}") for name in classes}


def main() -> None:
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["--list"]:
        print(json.dumps({path: members(path) for path in json.load(sys.stdin)}))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", required=True, help="a Python that has Paddle 3.3")
    command, owners = [parser.parse_args().reference, "-E", __file__, "--list"], our_owners()
    listed = subprocess.run(command, input=json.dumps(list(owners)), stdout=subprocess.PIPE, text=True, check=True)
    lines = []
    for path, theirs in json.loads(listed.stdout.splitlines()[-1]).items():
        if missing := [
            name for name in theirs or () if not hasattr(owners[path], name) and f"{path}.{name}" not in owners
        ]:
            lines.append(" ".join([path, *missing]) + "\n")
    TARGET.write_text("".join(sorted(lines)))


if __name__ == "__main__":
    main()
