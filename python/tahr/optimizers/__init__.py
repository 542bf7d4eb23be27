"""Keras's optimizers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from tahr import _core, initializers, saving
from tahr._bound import wrong_type
from tahr._core import Handle
from tahr._derived import Configured, built_in_class, derive
from tahr._tensor import Tensor, Variable
from tahr._typing import Self
from tahr.optimizers import schedules as schedules

# What Keras's optimizers call on themselves in an update, or when they are saved.
_HOOKS = (
    "update_step", "build", "apply", "apply_gradients", "stateless_apply", "learning_rate", "iterations", "variables",
    "assign", "assign_add", "assign_sub", "add_variable", "add_variable_from_reference", "add_optimizer_variables",
    "scale_loss", "finalize_variable_values", "save_own_variables", "load_own_variables", "_clip_gradients",
    "_clip_by_norm", "_apply_weight_decay", "_use_weight_decay", "_get_current_learning_rate",
    "_backend_apply_gradients", "_backend_update_step", "_update_model_variables_moving_average",
)  # fmt: skip
_INSTEAD = "Subclass Optimizer itself, and define only build, update_step and get_config."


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
    """A rule that updates variables from their gradients.

    A subclass makes its state in `build`, with `add_variable_from_reference`, and assigns a variable its next value in
    `update_step`. Schedules, clipping, weight decay, averaging and accumulation are done for it.
    """

    _keras_module = "optimizers"
    # For a subclass: the place of each variable that `build` was given, by its identity.
    _places: dict[int, int] | None = None
    # While a subclass's `update_step` or `get_config` runs.
    _step_rate: Tensor | None = None
    _is_describing = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        allowed = () if self._built_in else ("update_step", "build")
        if own := [hook for hook in _HOOKS if hook not in allowed and self._overrides(hook)]:
            raise TypeError(f"{type(self).__name__} defines {', '.join(own)}, which tahr would never call. {_INSTEAD}")
        if self._built_in:
            self._bind(self._create(self._options(args, kwargs)))
            return
        if not self._overrides("update_step"):
            raise TypeError(f"{type(self).__name__} must define update_step(gradient, variable, learning_rate).")
        if len(args) > 1:
            raise TypeError("After the learning rate, an Optimizer takes its options by name.")
        options = dict(zip(["learning_rate"], args, strict=False), **kwargs)
        vars(self)["_is_describing"] = True
        self._bind(
            _core.optimizer.subclass(self, type(self).__name__, built_in_class("optimizer", "SGD")._arguments(options))
        )
        vars(self)["_is_describing"] = False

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
        if self._step_rate is not None:
            return cast(float, self._step_rate)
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
        if not self._built_in and self._places is None:
            self._places = {id(variable): place for place, variable in enumerate(variables)}
            self._trainable_variables = list(variables)
        _core.optimizer.build(self, variables)

    @property
    def built(self) -> bool:
        """Whether it has made its state for some variables."""
        return bool(_core.variable.trained_by(self)) if self._built_in else self._places is not None

    @built.setter
    def built(self, value: bool) -> None:
        """Subclasses written for Keras set it at the end of `build`."""

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        """A subclass assigns `variable` its next value here. It is traced, and not run for each batch."""
        raise NotImplementedError("A built-in optimizer updates variables through apply.")

    def add_variable(
        self, shape: Sequence[int], initializer: Any = "zeros", dtype: Any = None, name: str | None = None
    ) -> Variable:
        """In a subclass's `build`: makes state for the optimizer as a whole."""
        return _core.optimizer.add_slot(self, None, "", _state(shape, initializer, dtype or "float32", name))

    def add_variable_from_reference(
        self, reference_variable: Variable, name: str | None = None, initializer: Any = "zeros"
    ) -> Variable:
        """In a subclass's `build`: makes state in the shape of a trained variable."""
        like = reference_variable
        slot = None if initializer in ("zeros", None) else _state(like.shape, initializer, like.dtype, name)
        return _core.optimizer.add_slot(self, like, name or "slot", slot)

    def add_optimizer_variables(
        self, trainable_variables: Sequence[Variable], name: str | Sequence[str], initializer: Any = "zeros"
    ) -> Any:
        """A list with such state for each variable. With several names, it gives a list for each."""
        if isinstance(name, str):
            return [self.add_variable_from_reference(each, name, initializer) for each in trainable_variables]
        starts = initializer if isinstance(initializer, list | tuple) else [initializer] * len(name)
        made = [
            [self.add_variable_from_reference(each, *slot) for slot in zip(name, starts, strict=True)]
            for each in trainable_variables
        ]
        return tuple([slots[place] for slots in made] for place in range(len(name)))

    def _get_variable_index(self, variable: Variable) -> int:
        return (self._places or {})[id(variable)]

    def assign(self, variable: Variable, value: Any) -> None:
        """For `update_step`: the same as `variable.assign(value)`."""
        variable.assign(value)

    def assign_add(self, variable: Variable, value: Any) -> None:
        """For `update_step`: the same as `variable.assign_add(value)`."""
        variable.assign_add(value)

    def assign_sub(self, variable: Variable, value: Any) -> None:
        """For `update_step`: the same as `variable.assign_sub(value)`."""
        variable.assign_sub(value)

    def _on_prepare(self, variables: list[Variable]) -> None:
        if self._places is None:
            self.build(variables)
        if self._places is None:
            raise TypeError(f"{type(self).__name__}.build must call super().build(variables).")

    def _on_update(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        if id(variable) not in (self._places or {}):
            raise ValueError(
                f"{type(self).__name__} was built without '{variable.path}'. Compile with a new optimizer."
            )
        self._step_rate = learning_rate
        try:
            self.update_step(gradient, variable, learning_rate)
        finally:
            self._step_rate = None

    def _on_config(self) -> dict[str, Any]:
        if self._is_describing:
            return {}
        return self.get_config()

    def scale_loss(self, loss: Tensor) -> Tensor:
        """For a step of your own: the loss to differentiate. `apply` then undoes the scaling."""
        return _core.optimizer.scale_loss(self, loss)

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
        own = {} if self._built_in or self._overrides("get_config") else super().get_config()
        return own | self._native_options()

    def _native_options(self) -> dict[str, Any]:
        """Without those of a subclass."""
        outer, self._is_describing = self._is_describing, True
        try:
            return dict(_core.optimizer.config(self))
        finally:
            self._is_describing = outer

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and "_handle" in vars(self):
            if name in (config := self._native_options()):
                return config[name]
            if name in ("inner_optimizer", "dynamic_scale") and (scale := _core.optimizer.loss_scale(self)) is not None:
                return scale if name == "dynamic_scale" else self
        raise AttributeError(f"{type(self).__name__} has no attribute '{name}'.")

    def __setattr__(self, name: str, value: Any) -> None:
        if "_handle" in vars(self) and name[0] != "_" and name != "learning_rate" and name in self._native_options():
            raise AttributeError(f"Only an optimizer's learning_rate can change. Make a new one to set '{name}'.")
        if name in _HOOKS and name != "learning_rate":
            raise AttributeError(f"An optimizer's '{name}' can't be replaced. {_INSTEAD}")
        if name[0] != "_" and isinstance(value, int | float) and name in vars(self):
            # The steps were traced with the old value.
            _core.layer.note_late_setting()
        super().__setattr__(name, value)


def _state(shape: Sequence[int], initializer: Any, dtype: Any, name: str | None) -> Variable:
    return Variable(initializers.get(initializer)(shape), dtype=dtype, trainable=False, name=name or "variable")


def LossScaleOptimizer(
    inner_optimizer: Optimizer, initial_scale: float = 2.0**15, dynamic_growth_steps: int = 2000
) -> Optimizer:
    """Has `inner_optimizer` differentiate a multiple of the loss, so that small gradients survive float16, and gives it
    back. A step that overflows is left out and halves the multiple. `dynamic_growth_steps` good ones double it."""
    inner = get(inner_optimizer)
    _core.optimizer.set_loss_scale(inner, initial_scale, dynamic_growth_steps)
    return inner


def get(identifier: Any) -> Optimizer:
    """The optimizer for a name or a stored config. An optimizer is itself."""
    return identifier if isinstance(identifier, Optimizer) else saving.deserialize("optimizer", identifier)


deserialize = get
serialize = saving.serialize_keras_object
derive(Optimizer, globals())
