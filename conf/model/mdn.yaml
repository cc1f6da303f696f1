# MixtureDensityRegressor, for noise that varies, is skewed or has several modes.
family: mdn
