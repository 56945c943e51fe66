"""Results against labels and against the truth of simulations."""
