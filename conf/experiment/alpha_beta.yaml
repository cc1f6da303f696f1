# Evidence over the hyperparameters, retraining at each fixed alpha and beta.
data: sine
model: { hidden: 8, n_members: 1 }
sweep:
  evidence.alpha: [0.01, 0.1, 1, 10]
  evidence.beta: [10, 30, 100, 300]
