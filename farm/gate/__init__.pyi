from .records import CycleChange as CycleChange
from .records import GateReport as GateReport
from .stages import PARTS as PARTS
from .stages import GateOptions as GateOptions
from .stages import run_gate as run_gate
