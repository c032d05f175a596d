"""Station types from flows: profiles, repair, the ensemble and type names."""
