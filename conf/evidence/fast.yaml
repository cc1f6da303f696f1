# Re-estimate alpha and beta every few steps, on the Gauss-Newton matrix.
schedule: fast
