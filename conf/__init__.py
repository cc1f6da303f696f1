"""The config groups, installed as `evidence_fw.conf`."""
