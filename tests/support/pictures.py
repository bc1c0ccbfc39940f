"""Axes to draw on, and reading what was drawn."""

from matplotlib.figure import Figure

SMALL = {"n_estimators": 8, "random_state": 0}


def axes():
    return Figure().add_subplot()


def texts(artists):
    return [artist.get_text() for artist in artists]
