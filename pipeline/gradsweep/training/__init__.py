"""Many runs of the stages train and evaluate: their checks, their batches and their device."""
