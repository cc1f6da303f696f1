# What Hydra's launchers see of a sweep: a job's number. Its settings are in the sweep's folder,
# so Hydra writes no file and no log of its own.
defaults:
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none
  - _self_

job: null

hydra:
  job: { name: evidence-fw, chdir: false }
  sweep: { dir: ., subdir: "" }
  output_subdir: null
