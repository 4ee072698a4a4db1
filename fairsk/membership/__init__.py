"""Each row's weight in each true (label, group) cell, from what is known of the groups."""
