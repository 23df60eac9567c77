from .client import TvmProcess as TvmProcess
from .client import tvm_started as tvm_started
from .records import Reference as Reference
from .records import ReferenceSpec as ReferenceSpec
from .records import TensorFacts as TensorFacts
from .records import value_reader as value_reader
