"""Many runs in one folder: planned, launched, resumed, opened and ranked."""
