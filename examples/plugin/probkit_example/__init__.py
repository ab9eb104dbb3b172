"""An example of a plugin for probkit. Its pyproject.toml gives each class its name."""

from probkit_example.barker import Barker
from probkit_example.kumaraswamy import Kumaraswamy
from probkit_example.multiplier import Multiplier

__all__ = ["Barker", "Kumaraswamy", "Multiplier"]
