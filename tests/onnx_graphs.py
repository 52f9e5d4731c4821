"""Running ONNX graphs."""

import onnx
import onnxruntime


def session_of(proto):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def outputs_of(proto, inputs):
    """By name. `inputs` is a dict, or the one input."""
    session = session_of(proto)
    feed = inputs if isinstance(inputs, dict) else {session.get_inputs()[0].name: inputs}
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))
