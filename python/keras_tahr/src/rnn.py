"""The loops of recurrent layers."""

from typing import Any

from keras.src import tree

from keras_tahr.src.ops.core import traced_body
from tahr import _core
from tahr._control import Nest
from tahr._declared import OPS, Function


def rnn(
    step_function: Function,
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Any = None,
    constants: Any = None,
    unroll: bool = False,
    input_length: int | None = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    return_all_outputs: bool = True,
) -> tuple[Any, Any, Any]:
    """The last output, all outputs and the last states. The engine finds an LSTM or a GRU in the step's ops."""
    sequences, states, outputs = Nest("A cell's inputs"), Nest("A cell's states"), Nest("A cell's outputs")

    def cell(before: list[Any], rows: list[Any]) -> list[list[Any]]:
        given = states.nested(before)
        output, after = step_function(sequences.nested(rows), [*given, *constants] if constants else given)
        return [tree.flatten(after), outputs.flat(output)]

    def batch_first(tensors: list[Any]) -> list[Any]:
        return [OPS["swapaxes"](x, 0, 1) if time_major and x is not None else x for x in tensors]

    *steps, mask = batch_first([*sequences.flat(inputs), mask])
    last, every, final = _core.control.rnn(
        cell if unroll else traced_body(cell),
        steps,
        states.flat(initial_states),
        mask,
        zero_output_for_mask,
        go_backwards,
        unroll,
    )
    every = every if return_all_outputs else [OPS["expand_dims"](x, 1) for x in last]
    return outputs.nested(last), outputs.nested(batch_first(every)), states.nested(final)


def cudnn_ok(*args: Any, **kwargs: Any) -> bool:
    return False


def _gated(
    x: Any,
    states: list[Any],
    mask: Any,
    weights: list[Any],
    activations: list[Function],
    return_sequences: bool,
    go_backwards: bool,
    reset_after: bool = True,
) -> tuple[Any, Any, Any]:
    if mask is not None:
        # Keras doesn't say here what a masked step puts out. It then calls `rnn`, which leads to the same kernels.
        raise NotImplementedError
    outputs, *last = _core.control.gated_rnn(x, states, weights, reset_after, go_backwards, activations)
    return last[0], outputs if return_sequences else OPS["expand_dims"](last[0], 1), last


def lstm(
    inputs: Any,
    initial_state_h: Any,
    initial_state_c: Any,
    mask: Any,
    kernel: Any,
    recurrent_kernel: Any,
    bias: Any,
    activation: Function,
    recurrent_activation: Function,
    return_sequences: bool = False,
    go_backwards: bool = False,
    unroll: bool = False,
) -> tuple[Any, Any, Any]:
    weights, activations = [kernel, recurrent_kernel, bias], [activation, recurrent_activation]
    return _gated(
        inputs, [initial_state_h, initial_state_c], mask, weights, activations, return_sequences, go_backwards
    )


def gru(
    inputs: Any,
    initial_state: Any,
    mask: Any,
    kernel: Any,
    recurrent_kernel: Any,
    bias: Any,
    activation: Function,
    recurrent_activation: Function,
    return_sequences: bool = False,
    go_backwards: bool = False,
    unroll: bool = False,
    reset_after: bool = True,
) -> tuple[Any, Any, Any]:
    weights, activations = [kernel, recurrent_kernel, bias], [activation, recurrent_activation]
    return _gated(inputs, [initial_state], mask, weights, activations, return_sequences, go_backwards, reset_after)


def bidirectional_lstm(*args: Any, **kwargs: Any) -> Any:
    """Has Keras run the two directions one after the other."""
    raise NotImplementedError


bidirectional_gru = bidirectional_lstm
