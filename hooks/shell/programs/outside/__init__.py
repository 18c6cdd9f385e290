"""Programs that reach beyond the checkout. Most need only a row in `table.py`."""
