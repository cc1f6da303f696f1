# No hidden layer: Bayesian linear or logistic regression.
family: mlp
hidden: []
