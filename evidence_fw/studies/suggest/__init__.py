"""The next experiments: which rows to measure, to find an optimum, meet limits or learn most."""

from evidence_fw.studies.suggest.api import suggest

__all__ = ["suggest"]
