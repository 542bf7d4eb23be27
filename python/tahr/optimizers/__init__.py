"""Keras's optimizers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from tahr import _core, saving
from tahr._bound import wrong_type
from tahr._core import Handle
from tahr._derived import Configured, built_in_class, derive
from tahr._tensor import Tensor, Variable
from tahr.optimizers import schedules as schedules

# What Keras's optimizers call on themselves in an update, or when they are saved.
_HOOKS = (
    "update_step", "build", "apply", "apply_gradients", "stateless_apply", "learning_rate", "iterations", "variables",
    "assign", "assign_add", "assign_sub", "add_variable", "add_variable_from_reference", "add_optimizer_variables",
    "scale_loss", "finalize_variable_values", "save_own_variables", "load_own_variables", "_clip_gradients",
    "_clip_by_norm", "_apply_weight_decay", "_use_weight_decay", "_get_current_learning_rate",
    "_backend_apply_gradients", "_backend_update_step", "_update_model_variables_moving_average",
)  # fmt: skip
_INSTEAD = "Assign the variables in a model's train_step, or subclass OptimizerImpl in C++."


class _Rate(float):
    """A number with the methods of the variable that Keras has in its place."""

    optimizer: "Optimizer"

    def numpy(self) -> np.float32:
        return np.float32(self)

    def assign(self, rate: float) -> None:
        self.optimizer.learning_rate = rate

    def assign_add(self, change: float) -> None:
        self.assign(self.optimizer.learning_rate + change)

    def assign_sub(self, change: float) -> None:
        self.assign_add(-change)


class Optimizer(Configured, kind="optimizer"):
    """A rule that updates variables from their gradients."""

    _keras_module = "optimizers"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        own = [hook for hook in _HOOKS if self._overrides(hook)]
        if own or not self._built_in:
            what = ", ".join(own) or "update_step"
            raise TypeError(f"{type(self).__name__} can't change an optimizer's rule ({what}) from Python. {_INSTEAD}")
        self._bind(self._create(self._options(args, kwargs)))

    @classmethod
    def _convert(cls, value: Any) -> Handle:
        if not isinstance(value, str | Mapping):
            raise wrong_type("a name such as 'adam', or a tahr optimizer", value)
        return get(value)._handle

    @classmethod
    def _class_for(cls, handle: Handle) -> type[Self]:
        return built_in_class("optimizer", _core.optimizer.class_name(handle))

    @property
    def learning_rate(self) -> float:
        """The rate of the next update. Setting it needs no recompiling."""
        rate = _Rate(_core.optimizer.learning_rate(self))
        rate.optimizer = self
        return rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        _core.optimizer.set_learning_rate(self, rate)

    lr = learning_rate

    @property
    def variables(self) -> list[Variable]:
        """The whole state, in Keras's order."""
        return list(_core.optimizer.variables(self))

    def _bind(self, handle: Handle) -> None:
        super()._bind(handle)
        self._batches_per_update = _core.optimizer.config(handle).get("gradient_accumulation_steps")

    @property
    def iterations(self) -> Any:
        """The number of updates so far: a variable, or a tensor if gradients are accumulated."""
        return self.variables[0] // self._batches_per_update if self._batches_per_update else self.variables[0]

    def build(self, variables: Sequence[Variable]) -> None:
        """Makes the state for these variables now, and not at the first update."""
        _core.optimizer.build(self, variables)

    def apply(self, grads: Sequence[Tensor | None], trainable_variables: Sequence[Variable] | None = None) -> None:
        """One update, by default of the variables that it was built for. One whose gradient is None is left alone."""
        if trainable_variables is None:
            trainable_variables = _core.variable.trained_by(self)
        _core.optimizer.apply(self, grads, trainable_variables)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Tensor | None, Variable]]) -> None:
        """One update, from pairs of a gradient and its variable."""
        pairs = list(grads_and_vars)
        self.apply([pair[0] for pair in pairs], [pair[1] for pair in pairs])

    def minimize(self, loss: Tensor | Callable[[], Tensor], var_list: Sequence[Variable]) -> None:
        """One update that lowers `loss`."""
        _core.optimizer.minimize(self, loss() if callable(loss) else loss, var_list)

    def exclude_from_weight_decay(self, var_list: Sequence[Variable] = (), var_names: Sequence[str] = ()) -> None:
        """Spares these variables, and those whose name contains one of `var_names`."""
        _core.optimizer.exclude_from_weight_decay(self, var_list, var_names)

    def finalize_variable_values(self, var_list: Sequence[Variable] | None = None) -> None:
        """With `use_ema`, puts the moving averages in place of these variables, or else of all."""
        trained = _core.variable.trained_by(self)
        chosen = set(map(id, trained if var_list is None else var_list))
        spared = [(variable, variable.value) for variable in trained if id(variable) not in chosen]
        _core.optimizer.finalize_variable_values(self)
        for variable, value in spared:
            variable.assign(value)

    def get_config(self) -> dict[str, Any]:
        return dict(_core.optimizer.config(self))

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in (config := self.get_config()):
            return config[name]
        raise AttributeError(f"{type(self).__name__} has no attribute '{name}'.")

    def __setattr__(self, name: str, value: Any) -> None:
        if "_handle" in vars(self) and name[0] != "_" and name != "learning_rate" and name in self.get_config():
            raise AttributeError(f"Only an optimizer's learning_rate can change. Make a new one to set '{name}'.")
        if name in _HOOKS and name != "learning_rate":
            raise AttributeError(f"An optimizer's '{name}' can't be replaced. {_INSTEAD}")
        super().__setattr__(name, value)


def get(identifier: Any) -> Optimizer:
    """The optimizer for a name or a stored config. An optimizer is itself."""
    return identifier if isinstance(identifier, Optimizer) else saving.deserialize("optimizer", identifier)


deserialize = get
serialize = saving.serialize_keras_object
derive(Optimizer, globals())
