"""Failure classes, retry budgets and the throttle."""
