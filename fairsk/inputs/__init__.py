"""Users' labels, groups and weights, turned into integer codes and checked once."""
