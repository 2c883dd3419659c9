# ruff: noqa: E501
"""Shows that the tests can fail. Each fault is planted in a copy of the source, and its subject's tests must notice.

python tools/plant_faults.py [PATTERN ...]

A fault whose line has since been rewritten is reported as stale.
"""

import fnmatch
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
CORE, RUNTIME, COMPILER = "yuloh/core", "yuloh/runtime/test_", "yuloh/compiler/"
FILES = "paddle/framework/test_io.py yuloh/formats/test_files.py"

# The file under src/yuloh, its text, the faulty text, and the tests.
FAULTS = [
    # Dispatch and the tape
    ("core/op.py", "parts += map(type, attrs.values())", "parts += ()", CORE),
    ("core/prepare.py", 'key += ("-" in str(value),)', "key += (True,)", CORE),
    ("core/prepare.py", "new == number != 0", "new == number", CORE),
    ("core/lookup.py", "x._storage.place, type(first), first", "x._storage.place, type(first)", CORE),
    ("core/pullbacks.py", ".version != version{at} or", ".version < version{at} or", CORE),
    ("core/pullbacks.py", " or past{at}.copy is not None", "", CORE),
    ("core/backward.py", "-queue[0][0] > following.serial", "-queue[0][0] < following.serial", CORE),
    ("core/backward.py", "shared or storage.owner in taken or", "shared or", CORE),
    ("core/wrappers.py", "s0.pinned else s0.pin()", "True else s0.pin()", f"{CORE} {RUNTIME}eager.py"),
    # Binding and running
    ("runtime/templates.py", 'tests.append(f"s{position} != {size}")', "pass", f"{RUNTIME}templates.py"),
    ("runtime/templates.py", 'tests.append(f"s{position} != {inputs[size].name}")', "pass", f"{RUNTIME}templates.py"),
    ("runtime/templates.py", "repr(value) if isinstance(value, _NUMBERS) else value", "value", f"{RUNTIME}templates.py"),
    ("runtime/entry.py", "ANY_STRIDE if size == 1", "ANY_STRIDE if size <= 4", f"{RUNTIME}entry.py"),
    ("runtime/native.py", "position in result.replaceable and", "position is not None and", f"{RUNTIME}eager.py {RUNTIME}updates.py {RUNTIME}recording.py"),
    ("devices/arena.py", "other[2] >= first", "other[2] > first", f"{COMPILER}test_fusion.py"),
    ("runtime/recording/segments.py", " and x not in written", "", f"{RUNTIME}recording.py"),
    ("runtime/recording/checks.py", 'if node.attrs["ignored"] is None:', "if True:", f"{RUNTIME}recording.py"),
    # Fusion
    ("compiler/grouping.py", "if not each.scatters and is_same_place(each.view, term.view)", "if not each.scatters", f"{COMPILER}test_fusion.py"),
    ("compiler/grouping.py", "is_ready = group.position >= earliest", "is_ready = True", f"{COMPILER}test_fusion.py"),
    ("compiler/turning.py", "emit(gemm, y, x,", "emit(gemm, x, y,", f"{COMPILER}test_turning.py"),
    ("graph/simplify.py", "-value if node.op is ew.subtract else value", "value", "yuloh/graph/test_simplify.py"),
    ("runtime/attention.py", " or not spelling.is_private(node)", "", f"{RUNTIME}attention.py"),
    # Kernels
    ("compiler/kernels/gemm.py", "last_column - column, top > 0, ending", "last_column - column, top < 0, ending", f"{COMPILER}kernels/test_gemm.py"),
    ("compiler/kernels/thin.py", "k.select(task.part.eq(0), a.depth, 0)", "k.select(task.part.eq(1), a.depth, 0)", f"{COMPILER}kernels/test_thin.py"),
    ("compiler/kernels/fused.py", "is_one_row &= row_stride.eq(stride * right)", "is_one_row &= row_stride >= stride * right", f"{COMPILER}test_fusion.py"),
    ("compiler/kernels/fused.py", "term = k.select(mask, term, blanks[i])", "pass", f"{COMPILER}test_fusion.py"),
    # Files
    ("formats/safetensors.py", "np.ravel(array_of(tensors[name]))", 'np.ravel(array_of(tensors[name]), "K")', FILES),
    ("formats/safetensors.py", "if begin < reached or ", "if ", FILES),
    ("formats/records.py", "np.ravel(array_of(tensor))", 'np.ravel(array_of(tensor), "K")', f"{FILES} paddle/jit/test_api.py"),
    ("formats/files.py", "        background.wait_for(source)\n", "", FILES),
]  # fmt: skip


def outcome(name, text, faulty, tests):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(shutil.copytree(ROOT / "src", f"{folder}/src"))
        path = source / "yuloh" / name
        if text not in (whole := path.read_text("utf-8")):
            return "stale"
        path.write_text(whole.replace(text, faulty, 1), "utf-8")
        command = [sys.executable, "-m", "pytest", "-qx", *[f"tests/{each}" for each in tests.split()]]
        status = subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(source)}, capture_output=True)
    # A crash counts too. Pytest's other statuses say that the tests did not run.
    return "missed" if status.returncode == 0 else "caught" if status.returncode <= 1 else "not run"


def main():
    found = []
    for fault in FAULTS:
        if any(fnmatch.fnmatch(f"{fault[0]} {fault[1]}", pattern) for pattern in sys.argv[1:] or ["*"]):
            found.append(outcome(*fault))
            print(f"{found[-1]:8}{fault[0]}: {fault[1].strip()}", flush=True)
    print(f"{found.count('caught')} of {len(found)} caught")
    return int(set(found) != {"caught"})


if __name__ == "__main__":
    sys.exit(main())
