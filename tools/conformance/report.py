"""The score sheet that all three runners print."""

import argparse
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

TOP_CAUSES = 25


def command_line(description: str | None, patterns: str, listing: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("patterns", nargs="*", help=patterns)
    parser.add_argument(listing, action="store_true", dest="listing", help="list every miss")
    return parser


def selected(patterns: list[str], *names: str) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def matches(words: str, text: str) -> bool:
    """Whether any of the space-separated regular expressions occurs in `text`."""
    return any(re.search(word, text) for word in words.split())


def error_line(error: BaseException) -> str:
    """The last line of a traceback, or its start where the message spans several."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {lines[0] if lines else ''}"[:300]


@dataclass
class Score:
    total: Counter[str] = field(default_factory=Counter)
    passed: Counter[str] = field(default_factory=Counter)
    misses: list[tuple[str, str]] = field(default_factory=list)

    def add(self, group: str, name: str, cause: str) -> None:
        """Count one item; an empty `cause` is a pass."""
        self.total[group] += 1
        if cause:
            self.misses.append((name, cause))
        else:
            self.passed[group] += 1

    def finish(self, args: argparse.Namespace) -> int:
        """Print the sheet and return the exit status."""
        if not self.total:
            print("nothing matches", *args.patterns)
            return 2
        if args.listing:
            for name, cause in sorted(self.misses):
                print(f"{name}  {cause}")
        width = max(map(len, self.total))
        for group, total in sorted(self.total.items()):
            passed = self.passed[group]
            print(f"{group:<{width}} {passed:>6}/{total:<6} {_percent(passed, total):6.2f}%")
        self._print_causes()
        passed, total = self.passed.total(), self.total.total()
        print(f"total {passed}/{total} {_percent(passed, total):.2f}%")
        return 0

    def _print_causes(self) -> None:
        clusters = defaultdict(list)
        for name, cause in sorted(self.misses):
            clusters[_without_particulars(cause)].append(name)
        if clusters:
            print(f"top causes ({len(clusters)} in all):")
        for cause, names in sorted(clusters.items(), key=lambda item: -len(item[1]))[:TOP_CAUSES]:
            print(f"{len(names):>7}  {cause}  [{names[0]}]")


def _percent(passed: int, total: int) -> float:
    """Rounded down, so that 100 means all."""
    return 10000 * passed // total / 100


def _without_particulars(cause: str) -> str:
    cause = re.sub(r" \((at )?/[^)]*\)", "", cause)
    return re.sub(r"\b(0x[0-9a-f]+|\d+(\.\d+)?(e[-+]?\d+)?)\b", "N", cause)[:160]
