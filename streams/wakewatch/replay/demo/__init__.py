"""What `wakewatch demo` sends and shows: a recorded fleet, or a simulated one."""
