"""From data to a committee: optimisers, the evidence loop, model search and checks of the fit."""
