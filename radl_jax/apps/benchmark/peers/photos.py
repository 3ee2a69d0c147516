"""YuNet and SFace by cosine, on OpenCV and onnxruntime."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from radl_jax.features.crops import POINTS, SIDE
from radl_jax.photos import files

ENGINES = ("onnxruntime", "onnxruntime, PReLU rewritten", "OpenCV")
_SURE, _FAINT = 0.65, 0.2


def _as_convolutions(graph: Any, values: dict[str, np.ndarray]) -> None:
    """PReLU(x) = (1 − s)·ReLU(x) + s·x, which onnxruntime keeps in its blocked layout."""
    make, nodes = files.extra("onnx").helper.make_node, []
    for node in graph.node:
        if node.op_type != "PRelu":
            nodes.append(node)
            continue
        (x, slope), (y,) = node.input, node.output
        values[f"{y}-"], values[f"{y}+"] = values[slope][:, None], 1 - values[slope][:, None]
        each = {"group": len(values[slope]), "kernel_shape": [1, 1]}
        nodes += [
            make("Relu", [x], [f"{y}0"]),
            make("Conv", [f"{y}0", f"{y}+"], [f"{y}1"], **each),
            make("Conv", [x, f"{y}-"], [f"{y}2"], **each),
            make("Add", [f"{y}1", f"{y}2"], [y]),
        ]
    graph.CopyFrom(files.extra("onnx").helper.make_graph(nodes, "sface", graph.input, graph.output))


def in_floats(rewritten: bool = False) -> bytes:
    """SFace's file for any batch, with its weights dequantised by ONNX's reference code."""
    onnx, reference = files.extra("onnx"), files.extra("onnx.reference")
    model = onnx.load_model_from_string(files.read(files.SFACE, files.folder()))
    graph = model.graph
    values = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for node in list(graph.node):
        if node.op_type in ("DequantizeLinear", "Reshape"):
            evaluator = reference.ReferenceEvaluator(node, opsets={"": 21})
            (values[node.output[0]],) = evaluator.run(None, {n: values[n] for n in node.input})
            graph.node.remove(node)
    del graph.input[1:], graph.initializer[:], graph.value_info[:]
    if rewritten:
        _as_convolutions(graph, values)
    used = {name for node in graph.node for name in node.input} & values.keys()
    graph.initializer.extend(onnx.numpy_helper.from_array(values[n], n) for n in sorted(used))
    for end in (graph.input[0], graph.output[0]):
        end.type.tensor_type.shape.dim[0].dim_param = "faces"
    return model.SerializeToString()


@functools.cache
def _network(engine: str) -> Callable[[np.ndarray], np.ndarray]:
    content = in_floats(rewritten="rewritten" in engine)
    if engine == "OpenCV":
        net = files.extra("cv2").dnn.readNetFromONNX(np.frombuffer(content, np.uint8))
        return lambda faces: (net.setInput(faces), net.forward())[1]
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    return lambda faces: session.run(None, {"data": faces})[0]


def embed(faces: np.ndarray, engine: str = ENGINES[0]) -> np.ndarray:
    """The embeddings of aligned RGB faces `(count, 112, 112, 3)`, four at a time."""
    planes = np.ascontiguousarray(np.transpose(faces, (0, 3, 1, 2)), np.float32)
    return np.concatenate([_network(engine)(planes[n : n + 4]) for n in range(0, len(planes), 4)])


@functools.cache
def _detector() -> Any:
    content = np.frombuffer(files.read(files.YUNET, files.folder()), np.uint8)
    return files.extra("cv2").FaceDetectorYN.create("onnx", content, b"", (1, 1), _FAINT)


def _aligned(path: str, scale: float) -> list[np.ndarray]:
    """The likeliest face for the photograph's subject, and then every other sure one."""
    cv2, detector = files.extra("cv2"), _detector()
    photo = cv2.imread(path)
    image = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    detector.setInputSize(image.shape[1::-1])
    if (rows := detector.detect(image)[1]) is None:
        return [cv2.resize(photo, (SIDE, SIDE))[..., ::-1]]
    aside = np.sum(((rows[:, :2] + rows[:, 2:4] / 2) / image.shape[1::-1] - 0.5) ** 2, axis=1)
    rows = rows[np.argsort(-rows[:, 14] * rows[:, 2] * rows[:, 3] * np.exp(-12.5 * aside))]
    faces = []
    for row in (rows[0], *rows[1:][rows[1:, 14] > _SURE]):
        points = (row[4:14:2] + 0.5 + 1j * (row[5:14:2] + 0.5)) / scale - 0.5 - 0.5j
        a, b = np.polyfit(points, POINTS, 1)
        matrix = np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])
        faces.append(cv2.warpAffine(photo, matrix, (SIDE, SIDE))[..., ::-1])
    return faces


def subjects(paths: Sequence[str], engine: str, scale: float) -> np.ndarray:
    """Each photograph's subject's embedding at unit length. Every face is embedded, as ours are."""
    faces = [_aligned(str(path), scale) for path in paths]
    found = embed(np.concatenate(faces), engine)[np.cumsum([0, *map(len, faces[:-1])])]
    return found / np.linalg.norm(found, axis=1, keepdims=True)


def recognise(paths: Sequence[str], gallery: np.ndarray, engine: str, scale: float) -> np.ndarray:
    """The nearest row of the gallery's `subjects`, for each photograph."""
    return np.argmax(subjects(paths, engine, scale) @ gallery.T, axis=1)
