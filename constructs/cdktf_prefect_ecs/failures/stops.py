"""How the controller marks the tasks that it stops. Kept apart from the classifier, which a synth need not load."""

OUR_STOP = "prefect-ecs: "
"""Starts the reason of each such task. A cause's id may follow."""
