"""Hydra's options, for the command line and `ef.run` alike. Its own parser needs `hydra.main`."""

import argparse
from pathlib import Path

OPTIONS = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
OPTIONS.add_argument("-m", "--multirun", action="store_true", help="sweep over lists of values")
OPTIONS.add_argument("-cd", "--config-dir", type=Path, help="a folder of your own Hydra configs")
OPTIONS.add_argument("-cn", "--config-name", default="config", help="the primary config in it")
