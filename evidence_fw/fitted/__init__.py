"""From the user's units to the networks' and back: warps, scaling and the predictor."""
