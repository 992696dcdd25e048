"""The numbers of measurement settings that the paper studies, and that every table of visibilities by m covers."""

FEW_SETTINGS = list(range(2, 9))
MAX_FEW_SETTINGS = FEW_SETTINGS[-1]
