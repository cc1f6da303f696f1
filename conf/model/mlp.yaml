# EvidenceRegressor, or EvidenceClassifier when the target is a class.
family: mlp
