"""Response bodies, parsed into something that a profile can question. No I/O."""
