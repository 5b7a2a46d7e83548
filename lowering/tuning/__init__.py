"""The tuning file, and how a compilation follows it. `api/tuning/` does the measuring."""
