# EvidenceRegressor with heavy-tailed noise, for a target with outliers.
family: mlp
likelihood: student_t
