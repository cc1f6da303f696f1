# A baseline: Bayesian ridge or logistic regression.
regressor:
  _target_: sklearn.linear_model.BayesianRidge
classifier:
  _target_: sklearn.linear_model.LogisticRegression
  max_iter: 1000
