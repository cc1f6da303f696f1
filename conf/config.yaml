# The schema holds every setting with its default, and a group's file only what differs from it.
# `evidence-fw run --cfg job` prints the result.
defaults:
  - evidence_fw_schema
  - data: sine
  - model: mlp
  - evidence: fast
  - tracking: local
  - _self_
  - experiment: null
