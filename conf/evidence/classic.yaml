# Train to a minimum, then re-estimate on the exact Hessian.
schedule: classic
