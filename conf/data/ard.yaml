# One relevant input, a noisy copy of it and an irrelevant one.
example: ard
