"""`evidence-fw report`."""

import argparse
from pathlib import Path

from evidence_fw.errors import InputError

REPORT_FILE = "report.html"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="evidence-fw report",
        description="Write one self-contained HTML page about a run or a sweep.",
    )
    parser.add_argument("source", type=Path, help="a run's or a sweep's folder, or a result file")
    parser.add_argument("-o", "--output", type=Path, help=f"default: {REPORT_FILE} in that folder")
    options = parser.parse_args(argv)
    source = options.source.expanduser()
    folder = source if source.is_dir() else source.parent
    output = (options.output or folder / REPORT_FILE).expanduser()
    if output.suffix.lower() not in (".html", ".htm"):  # so that a slip cannot replace a result
        raise InputError(f"The report's name must end in .html; got {output}.")

    from evidence_fw.report.run_page import run_page
    from evidence_fw.report.sweep_page import sweep_page
    from evidence_fw.results.storage import atomic_path
    from evidence_fw.workflow.sweep.dataset import open_sweep
    from evidence_fw.workflow.sweep.plan import is_sweep, read_run

    page = sweep_page(open_sweep(source)) if is_sweep(source) else run_page(read_run(source))
    with atomic_path(output) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    print(f"Wrote {output}")
    return 0
