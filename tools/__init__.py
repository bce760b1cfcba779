"""What maintains the repository. None of it is shipped."""
