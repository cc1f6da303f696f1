"""`evidence-fw ui`."""

import argparse
import signal
import webbrowser
from contextlib import suppress


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="evidence-fw ui",
        description="Open MLflow's dashboard for the runs of this folder, on this machine only.",
    )
    parser.add_argument(
        "words",
        nargs="*",
        metavar="tracking.uri=URI",
        help="another store, or tracking.experiment=NAME; by default the newest run's",
    )
    parser.add_argument("--port", type=int, help="by default 5000, or any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    options = parser.parse_intermixed_args(argv)

    from evidence_fw.workflow.config.request import read_options
    from evidence_fw.workflow.tracking.dashboard import dashboard
    from evidence_fw.workflow.tracking.settings import TrackingSettings

    def show(address: str, remark: str) -> None:
        print(f"The dashboard is at {address}\n{remark}", flush=True)
        if not options.no_browser:
            webbrowser.open(address)

    given = read_options(options.words, "tracking")
    settings = TrackingSettings(**given)
    if settings.is_web_server:
        show(settings.public_address, "That server has its own, so none is started here.")
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server stops too
    serving = dashboard(settings, options.port, latest="experiment" not in given)
    with suppress(KeyboardInterrupt), serving as (address, server):
        show(address, "Press Ctrl-C to stop it.")
        return server.wait()
    return 0
