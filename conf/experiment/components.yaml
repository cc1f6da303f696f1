# @package _global_
# How many mixture components the inverse problem needs.
defaults:
  - override /data: inverse
  - override /model: mdn

model: { hidden: 8, n_members: 1 }
sweep:
  model.n_components: [1, 2, 3, 4, 6]
  seed: [0, 1, 2]
