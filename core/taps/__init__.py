"""The tap file, and the queries that follow its cards."""
