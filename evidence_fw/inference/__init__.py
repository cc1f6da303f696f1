"""The textbook evidence procedure for one network: optimisers, the loop, leave-one-out."""
