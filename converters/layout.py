"""The names that `convert` gives to the parts of its output folder."""

DATASET_FOLDER = "obj"
LABELLING_FOLDER = "unlabelled"
SHEET = "contact-sheet.jpg"
MARKER = "INCOMPLETE"
