"""The predictor's weights that come with the package."""

from pathlib import Path

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.nc")
