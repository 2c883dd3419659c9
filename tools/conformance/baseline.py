"""The names of upstream's cases that count, in one text file for each group. `docs/coverage.md` says which do.

An unindented line names a test file. Each indented line under it holds a class and its methods.
A method that ends in `@static` starts in static mode.
"""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "baseline"
GROUPS = sorted(path.stem for path in FOLDER.glob("*.txt"))
STATIC = "@static"

Cases = dict[str, bool]  # by "Class.method": whether it starts in static mode


def load(group: str) -> dict[str, Cases]:
    files: dict[str, Cases] = {}
    for line in (FOLDER / f"{group}.txt").read_text().splitlines():
        if not line.startswith(" "):
            cases = files[line] = {}
            continue
        owner, *methods = line.split()
        for method in methods:
            cases[f"{owner}.{method.removesuffix(STATIC)}"] = method.endswith(STATIC)
    return files
