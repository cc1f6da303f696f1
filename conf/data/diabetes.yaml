# Disease progression in 442 patients, as scikit-learn bundles it.
example: diabetes
