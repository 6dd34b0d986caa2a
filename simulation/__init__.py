"""Searches for a schedule of faults that breaks the promise. See docs/simulation.md."""

import os

# Prefect reads these as it is imported.
os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
