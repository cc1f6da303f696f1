# @package _global_
# Evidence over the hyperparameters, retraining at fixed multiples of the fitted alpha and beta.
model: { hidden: 8, n_members: 1 }
sweep:
  evidence.alpha: [0.1x, 0.3x, 1x, 3x, 10x]
  evidence.beta: [0.5x, 0.7x, 1x, 1.4x, 2x]
