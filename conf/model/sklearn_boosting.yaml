# A baseline: gradient-boosted trees, with scikit-learn's defaults.
regressor:
  _target_: sklearn.ensemble.HistGradientBoostingRegressor
classifier:
  _target_: sklearn.ensemble.HistGradientBoostingClassifier
