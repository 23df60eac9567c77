from .arrays import write_npz as write_npz
from .graph_file import save_graph as save_graph
from .loader import load_model as load_model
from .mlir.writer import to_linalg as to_linalg
from .model import Model as Model
from .onnx.writer import to_onnx as to_onnx
from .relay.writer import to_relay as to_relay
from .zoo import ZOO as ZOO
