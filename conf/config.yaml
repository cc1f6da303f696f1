# A group's file holds only what differs from the defaults, which stand in the estimators,
# DataSettings and TrackingSettings. `evidence-fw run --show` prints every setting.
defaults:
  - data: sine
  - model: mlp
  - evidence: fast
  - tracking: local
  - _self_

seed: 0 # of the weights; the split has data.split_seed
output: null # the run's or the sweep's folder; by default one under runs/
rank_by: log_evidence # how a sweep's table is ordered
