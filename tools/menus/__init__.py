"""How the model that finds menus is made. Run `python -m tools.menus`."""
