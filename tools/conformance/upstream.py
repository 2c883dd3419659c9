"""Run those of Paddle's own tests that pass on Paddle 3.3.1, and name each that has begun to fail here."""

import argparse
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import baseline
import cases
import harness
from cases import Outcome, Started
from forks import run_forked
from report import Score, command_line, selected

RESTARTS = 10
FAILING = Path(__file__).resolve().parent / "failing.txt"  # by cause; every other case of the baseline passes
UNEXPLAINED = "# Not yet explained"


@dataclass
class File:
    group: str
    name: str
    wanted: baseline.Cases
    causes: dict[str, str] = field(default_factory=dict)  # by case that has run: why it failed, or nothing
    accident: str = ""
    restarts: int = 0

    def cause(self, case: str) -> str:
        return self.causes.get(case, self.accident or "Crash: left early")

    def matches(self, patterns: list[str]) -> bool:
        return selected(patterns, self.group, self.name, Path(self.name).name, Path(self.name).stem)


def run_files(files: list[File], args: argparse.Namespace) -> None:
    """Run each file in a child. After a crash, its other cases go on in a new one."""

    def work(file: File) -> Iterator[Started | Outcome]:
        left = {case: static for case, static in file.wanted.items() if case not in file.causes}
        return cases.run(args.tests / file.name, left)

    queue = deque(files)
    for finished in run_forked(queue, work, jobs=args.jobs, timeout=args.timeout):
        file, records = finished.job, finished.records
        file.causes |= {record.case: record.cause for record in records if isinstance(record, Outcome)}
        file.accident = finished.accident
        if file.accident.startswith("Crash") and records and isinstance(records[-1], Started):
            file.causes[records[-1].case] = file.accident
            file.restarts += 1
            if file.restarts <= RESTARTS:
                queue.appendleft(file)


def compare_with_known_failures(causes: dict[str, str], update: bool) -> bool:
    """Name each case that has begun to fail or to pass. Returns whether a new failure is left off the list."""
    lines = FAILING.read_text().splitlines()
    known = {line for line in lines if not line.startswith("#")}
    failing = {name for name, cause in causes.items() if cause}
    mended = (known & causes.keys()) - failing
    for name in sorted(mended):
        print(f"now passes {name}")
    for name in sorted(failing - known):
        print(f"REGRESSION {name}  {causes[name]}")
    if update:
        added = [UNEXPLAINED, *sorted(failing - known)] if failing - known else []
        FAILING.write_text("".join(f"{line}\n" for line in [*lines, *added] if line not in mended))
    return not (update or failing <= known)


def main() -> int:
    parser = command_line(__doc__, f"groups ({', '.join(baseline.GROUPS)}) or file patterns", "--failures")
    parser.add_argument("--tests", required=True, type=lambda text: Path(text).resolve(), help="Paddle's test folder")
    parser.add_argument("--jobs", type=int, default=1, choices=range(1, 65), metavar="N", help="files run at once")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each file")
    parser.add_argument("--update", action="store_true", help=f"write this run's failures to {FAILING.name}")
    args = parser.parse_intermixed_args()
    if not (args.tests / "legacy_test").is_dir():
        parser.error(f"{args.tests} has no legacy_test folder")
    sys.dont_write_bytecode = True
    files = [File(group, *entry) for group in baseline.GROUPS for entry in baseline.load(group).items()]
    files = [file for file in files if file.matches(args.patterns)]
    harness.install(args.tests)
    run_files(files, args)
    sheet, causes = Score(), {}
    for file in files:
        for case in file.wanted:
            name = f"{file.name}::{case}"
            causes[name] = file.cause(case)
            sheet.add(file.group, name, causes[name])
    regressed = compare_with_known_failures(causes, args.update)
    return sheet.finish(args) or int(regressed)


if __name__ == "__main__":
    sys.exit(main())
