"""The worker: the core in a Faust shell."""
