from .abundances import RobustSize as RobustSize
from .choice import BestFit as BestFit
from .regression import Regression as Regression
from .simple import GroupTest as GroupTest
from .trait import Gls as Gls
