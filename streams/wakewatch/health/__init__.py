"""Issue state, policies, incidents and the fleet's view."""
