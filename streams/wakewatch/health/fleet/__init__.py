"""What only the fleet can see: who is told of an incident, and which incidents are really one."""
