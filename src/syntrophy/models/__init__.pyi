from .abundances import RobustSize as RobustSize
from .regression import Regression as Regression
