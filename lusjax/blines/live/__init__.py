"""Reading frames as they come."""
