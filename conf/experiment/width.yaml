# @package _global_
# The Occam hill: evidence against the number of hidden units.
model: { n_members: 1 }
sweep:
  model.hidden: [1, 2, 4, 8, 16]
  seed: [0, 1, 2]
