"""Colours that stay distinct for colour-blind readers, after Okabe and Ito, and Paul Tol."""

INK = "#1f2933"
MUTED = "#66717e"
RULE = "#d5dae0"
OTHER = "#bcc3cb"
ABSENT = "#e1e5ea"
CHANGED = "#fdeaa6"
ACCENT = "#2f7cb6"
POSITIVE = "#7d8b99"
NEGATIVE = "#d55e00"
CATEGORIES = ("#2f7cb6", "#e9a820", "#1b9e85", "#cf7fae", "#8fd0f0", "#3d2c80", "#882255")
# Modules lie apart in a layout, so they can do with colours that are less distinct.
MODULES = (
    *CATEGORIES,
    *("#999933", "#ee8866", "#6fd3b8", "#9a86d6", "#6b4a1f", "#0f5a4c", "#f0d060"),
    *("#aa4499", "#14406b", "#bbcc33", "#f4b6cf", "#b3541e", "#4fb3d9"),
)
STEPS = ("#efd964", "#5fbf8f", "#2f7cb6", "#3d2c80")
SHAPES = ("circle", "square", "triangle", "diamond", "inverted_triangle", "plus")
_GROUP_LINES = ("#2f7cb6", NEGATIVE, "#3d2c80", "#1b9e85", "#cf7fae", "#e9a820", INK)


def group_line(number: int) -> str:
    """Return the colour of the lines and marks of a group of samples."""
    return _GROUP_LINES[number % len(_GROUP_LINES)]
