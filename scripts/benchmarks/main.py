"""Selects cases from the command line and runs them, group by group."""

import argparse
import json
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

from . import (
    applications,
    boxes,
    gradients,
    half,
    kernels,
    network,
    peers,
    points,
    prediction,
    scaling,
    science,
    spectra,
    streaming,
    writing,
)
from .problems import ROOT
from .session import Options, Session
from .table import Group, Row, print_header, print_row

GROUPS: list[Group] = [
    *applications.GROUPS,
    *gradients.GROUPS,
    *half.GROUPS,
    *kernels.GROUPS,
    *peers.GROUPS,
    *streaming.GROUPS,
    *prediction.GROUPS,
    *writing.GROUPS,
    *boxes.GROUPS,
    *network.GROUPS,
    *science.GROUPS,
    *points.GROUPS,
    *spectra.GROUPS,
    *scaling.GROUPS,
]


def parse_options() -> Options:
    parser = argparse.ArgumentParser(
        description="Measures drsolve through its command. Targets are for one H100. Rates are in GCell/s.",
        epilog="The exit status is 1 if a case fails or gives wrong numbers, but not if it misses its target.",
    )
    add = parser.add_argument
    add("patterns", nargs="*", metavar="GROUP[/CASE]", help="what to run, with wildcards (stencils)")
    add("--list", action="store_true", dest="lists_cases", help="name the selected cases, or all, and run nothing")
    add("--small", action="store_true", help="tiny grids, to try the cases out; the figures mean nothing")
    add("--backend", choices=["cuda", "cpu"], help="(cuda, or cpu with --small)")
    add("--drsolve", type=Path, default=ROOT / "build/drsolve", help="the command (build/drsolve)")
    add("--seconds", type=float, default=1.0, help="the least stepping time of a resident case (1)")
    add("--timeout", type=float, default=600, help="seconds after which a run is ended (600)")
    add("--tune", action="store_true", help="tune before each resident case")
    add("--set", action="append", default=[], metavar="KEY=VALUE", dest="overrides", help="passed to every run")
    add("--study", type=Path, help="a standalone 7-point program, or its .cu file, for the group study")
    add("--devito", metavar="PYTHON", help="an interpreter that has Devito, for the groups cpu and survey")
    add("--scratch", type=Path, default=Path("/var/tmp"), help="a folder on SSD for all files (/var/tmp)")
    add("--keep", type=Path, metavar="DIR", help="keep run files, logs, traces, tuning tables and the cache there")
    add("--json", type=Path, metavar="FILE", help="write the rows there too, with the report of each run")
    options = parser.parse_args(namespace=Options())
    options.patterns = options.patterns or ["*" if options.lists_cases else "stencils"]
    options.backend = options.backend or ("cpu" if options.small else "cuda")
    for pattern in options.patterns:
        if not any(select(group, [pattern]) for group in GROUPS):
            parser.error(f"no case matches {pattern}; see --list")
    if not options.lists_cases and not options.drsolve.exists():
        parser.error(f"{options.drsolve} does not exist: build it, or pass --drsolve")
    return options


def select(group: Group, patterns: list[str]) -> list[str]:
    wanted = [pattern if "/" in pattern else f"{pattern}/*" for pattern in patterns]
    return [case for case in group.cases if any(fnmatch(f"{group.name}/{case}", pattern) for pattern in wanted)]


def run_case(session: Session, group: Group, case: str) -> Row:
    session.begin_case(f"{group.name}-{case}")
    start = time.monotonic()
    try:
        row = group.cases[case](session)
    except Exception as error:  # whatever went wrong, the other cases are still worth their time
        print(f"{group.name}/{case}: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
        row = {"result": "FAILED"}
    return {"case": case, **row, "wall s": round(time.monotonic() - start)}


def run_groups(session: Session) -> bool:
    """Returns whether every case ran and gave the right numbers."""
    options = session.options
    records: list[dict[str, object]] = []
    for group in GROUPS:
        cases = select(group, options.patterns)
        if cases:
            print_header(group)
        for case in cases:
            row = run_case(session, group, case)
            print_row(group, row)
            records.append({"group": group.name, **row, "reports": session.case_reports})
            if options.json:
                options.json.write_text(json.dumps(records, indent=1) + "\n")
    return not any(record.get("result") in ("FAILED", "WRONG") for record in records)


def main() -> int:
    options = parse_options()
    if options.lists_cases:
        for group in GROUPS:
            if cases := select(group, options.patterns):
                print(f"{group.name}: {group.title}\n    {' '.join(cases)}")
        return 0
    with tempfile.TemporaryDirectory(prefix="drsolve-benchmark-", dir=options.scratch) as folder:
        session = Session(options, Path(folder).resolve())
        sound = run_groups(session)
    if session.devices:
        print(f"\nMeasured on {', '.join(sorted(session.devices))}.")
    return 0 if sound else 1
