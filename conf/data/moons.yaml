# Two interleaved classes.
example: moons
