"""The one way by which work is accepted: hand-in, the steps, the baseline and the final pass."""
