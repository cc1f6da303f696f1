# A sine wave with Gaussian noise.
example: sine
