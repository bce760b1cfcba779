"""One folder for each agent platform. Its names appear nowhere else."""
