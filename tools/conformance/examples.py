"""Run real Paddle's docstring examples on it and on the importable `paddle`, and compare the results."""

import argparse
import cmath
import json
import os
import re
import subprocess
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path

import api
import transcripts
from report import Score, command_line, matches
from transcripts import Transcript

IDS = Path(__file__).resolve().parent / "examples.txt"  # those that agree with themselves on three random streams
# Values that are not Paddle's to define: an op's own random stream, fresh memory, the signs of a factorization.
FREE_VALUES = r"seed= \bempty(_like|_strided)?\( new_empty resize_ \b(svd|eigh?|eigvals|qr)\( _lowrank"
# Printed text that is Paddle's own business: IR listings, object addresses, sizes of the machine, its version.
FREE_TEXT = r"pd_op\. builtin\. define_op_name //\sblock \bvar\s\S+\s: \b0x[0-9a-f]{6} <(class|function|bound)\s"
FREE_OUTPUT = r"^(version|device|cuda|profiler)\. data_ptr rng_state initial_seed \.seed$ flops get_flags"
TEMPORARY_NAME = re.compile(r"\w*(generated_tensor|eager_tmp|tmp|param)_\d+")
NUMBER = r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan"
TOKEN = re.compile(rf"[-+]?({NUMBER})j?(?![\w.])|[A-Za-z_][\w.]*")
LAYOUT = re.compile(r"(?:shape=|paddle\.Size\()\[[^\]]*\]|dtype=[\w.]+")


def ask_reference(args: argparse.Namespace, ids: list[str]) -> dict[str, tuple[str, Transcript]]:
    request = {"ids": ids, "jobs": args.jobs}
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "request"), Path(folder, "answer")
        files[0].write_text(json.dumps(request))
        # An empty home hides cached datasets, and no PYTHONPATH hides the `paddle` under test.
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"HOME": folder}
        command = [args.reference, "-B", "-W", "ignore", transcripts.__file__, *map(str, files)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"the reference failed: {done.stderr[-1000:]}")
        answer = json.loads(files[1].read_text())
    return {name: (source, Transcript(**fields)) for name, (source, fields) in answer.items()}


def difference(name: str, source: str, want: Transcript, got: Transcript) -> str:
    """The first way in which `got` is wrong, or nothing."""
    if got.error:
        return got.error
    loose = want.is_random or matches(FREE_VALUES, source) or matches(FREE_OUTPUT, name)
    tolerance = 2e-2 if re.search(r"float16|float8|half|auto_cast", source) else 1e-4
    prints = iter(text for label, text in got.lines if label == "print")
    variables = dict(got.lines)
    for label, text in want.lines:
        mine = next(prints, "") if label == "print" else variables.get(label, "")
        if label == "print" and matches(FREE_TEXT, text):
            continue
        if LAYOUT.findall(text) != LAYOUT.findall(mine):
            return f"Wrong shape or dtype: {label} has {LAYOUT.findall(mine)[:2]}, not {LAYOUT.findall(text)[:2]}"
        for wanted, found in [] if loose else zip_longest(tokens(text), tokens(mine), fillvalue="nothing"):
            if not close(wanted, found, tolerance):
                return f"Wrong value: {label} has {found}, not {wanted}"
    return ""


def tokens(text: str) -> list[str]:
    """Words and numbers, without spacing and punctuation."""
    return [match[0] for match in TOKEN.finditer(TEMPORARY_NAME.sub("name", text))]


def close(wanted: str, found: str, tolerance: float) -> bool:
    if wanted == found or (wanted.lstrip("-").isdigit() and found.lstrip("-").isdigit()):
        return wanted == found
    try:
        a, b = complex(wanted), complex(found)
    except ValueError:
        return False
    return cmath.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance / 10) or (cmath.isnan(a) and cmath.isnan(b))


def score(args: argparse.Namespace) -> int:
    namespaces = {row.path: row.namespace for row in api.load()}
    ids = [name for name in IDS.read_text().split() if api.chosen(args, name.partition("#")[0])]
    wanted = ask_reference(args, ids)
    got = transcripts.transcribe_all({name: wanted[name][0] for name in wanted}, args.jobs)
    sheet = Score()
    for name in ids:
        if wanted[name][1].error:
            cause = f"on the reference: {wanted[name][1].error}"
        else:
            cause = difference(name, *wanted[name], got[name])
        sheet.add(namespaces[name.partition("#")[0]], name, cause)
        if args.show and cause:
            print(f"# {name}  {cause}\n{wanted[name][0]}\n")
    return sheet.finish(args)


def main() -> int:
    parser = command_line(__doc__, "namespaces (paddle, Tensor, nn, ...) or name patterns", "--failures")
    api.add_without(parser)
    parser.add_argument("--reference", required=True, metavar="PYTHON", help="an interpreter with real Paddle 3.3.1")
    parser.add_argument("--show", action="store_true", help="print the code of each failing example")
    parser.add_argument("--jobs", type=int, default=1, choices=range(1, 65), metavar="N", help="examples run at once")
    args = parser.parse_intermixed_args()
    sys.dont_write_bytecode = True
    return score(args)


if __name__ == "__main__":
    sys.exit(main())
