"""The base of layers and models."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from tahr import _bodies, _core, _texts, _tree, activations, regularizers
from tahr._bound import Array, Bound, dtype_name, from_json, handle_of, kept_in, to_json
from tahr._calls import STORED_CALLS, Calls, is_shape, shapes_of, template_of
from tahr._core import Handle
from tahr._declared import OPS
from tahr._derived import built_in_class, fields
from tahr._parts import Holdings, Part, parts_of
from tahr._policy import DTypePolicy, policy_name, with_named_policy
from tahr._stored_layer import StoredLayer
from tahr._tensor import Tensor, Variable
from tahr._typing import Self
from tahr._watched import Watched
from tahr.errors import InputError
from tahr.saving import deserialize_nested

_INPUT_NAMES = ("inputs", "data", "sequences", "sequence", "states", "query", "value", "key", "count_weights")
_CALL_OPTIONS = ("training", "mask", "initial_state", "attention_mask", "use_causal_mask", "return_attention_scores")
# What C++ asks of a layer that Python carries out, and of no other.
_HOOKS = (
    "call", "__call__", "build", "compute_mask", "supports_masking", "input_spec", "trainable_weights",
    "trainable_variables", "save_own_variables", "load_own_variables", "save_assets", "load_assets",
    "get_build_config", "build_from_config",
)  # fmt: skip
STEP_METHODS = (
    "train_step", "test_step", "predict_step", "compute_loss", "compute_metrics", "get_metrics_result", "reset_metrics",
)  # fmt: skip


def _building(build: Callable[..., None]) -> Callable[..., None]:
    """Sends a direct call of a subclass's `build` through C++, so that it runs once."""

    @functools.wraps(build)
    def wrapper(self: "Layer", *args: Any, **kwargs: Any) -> None:
        if self._is_building:
            build(self, *args, **kwargs)
        else:
            self._build_with(functools.partial(build, self, *args, **kwargs), [*args, *kwargs.values()])

    return wrapper


class Layer(Watched, StoredLayer, kind="layer"):
    """The base of all layers. A subclass makes its weights in `build`, with `add_weight`, and computes in `call`.

    `call` is traced, and not run for each batch. Its tensors have complete shapes, batch size included. Layers and
    variables that are attributes, alone or in lists and dictionaries, are trained, frozen and saved with this one.
    """

    _keras_module = "layers"
    _model_class: ClassVar[type["Layer"]]
    # Set if Python carries out the layer.
    _calls: Calls | None = None
    # The built-in layer that such a subclass derives from.
    _body: Handle | None = None
    _body_options: _bodies.BodyOptions
    _is_building = False
    # Whether `from_keras` made it from the ops of a Keras layer, its `original`.
    _is_traced = False
    # The call of `build` that C++ is to make, in place of one with the shapes that it has.
    _pending_build: Callable[[], None] | None = None
    _is_declared_built = False
    # From `input_shape=`, for a Sequential.
    _batch_shape: tuple[int | None, ...] | None = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "build" in vars(cls):
            cls.build = _building(cls.build)  # type: ignore[method-assign]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._take_input_shape(kwargs)
        if not self._built_in:
            self._subclass(type(self).__name__, *args, **kwargs)
            return
        options = self._options(args, kwargs)
        if self._built_in != "InputLayer" and options.get("dtype") not in (None, "string"):
            options["dtype"] = policy_name(options["dtype"])
        names = [field.name for field in fields(self._kind, self._built_in)]
        if self._is_built_in() or not self._overrides(*_HOOKS, *_bodies.INNER_HOOKS, *names):
            self._bind(self._make_built_in(options))
            if vars(self)["_lent_functions"] or not self._is_built_in():
                self._outlive_references()
            return
        # The penalty is on what the subclass gives.
        regularizer = options.pop("activity_regularizer", None)
        self._body, self._body_options = self._make_built_in(options), _bodies.BodyOptions(options)
        name, trainable = _core.layer.name(self._body), _core.layer.trainable(self._body)
        self._subclass(
            type(self).__name__,
            name=name,
            trainable=trainable,
            activity_regularizer=regularizer,
            dtype=_core.layer.policy(self._body),
            autocast=_core.layer.autocast(self._body),
        )

    def _make_built_in(self, options: dict[str, Any]) -> Handle:
        """The built-in layer. This object keeps the functions among its options, and in the layers that it copies."""
        layers = _tree.split(list(options.values()), lambda node: isinstance(node, Layer))[0]
        inner = [vars(each).get("_lent_functions") for each in layers]
        with self._keeping_functions():
            vars(self)["_lent_functions"].extend(filter(None, inner))
            return self._create(options)

    def _keeping_functions(self) -> contextlib.AbstractContextManager[None]:
        return kept_in(vars(self).setdefault("_lent_functions", []))

    def _outlive_references(self) -> None:
        """Has this object live as long as its C++ layer does."""
        if not self._calls:
            _core.layer.set_companion(self, self)

    def _take_input_shape(self, kwargs: dict[str, Any]) -> None:
        if "input_dim" in kwargs and self._built_in != "Embedding":
            kwargs["input_shape"] = (kwargs.pop("input_dim"),)
        if "input_shape" in kwargs:
            self._batch_shape = (kwargs.pop("batch_size", None), *kwargs.pop("input_shape"))
        if "batch_input_shape" in kwargs:
            self._batch_shape = tuple(kwargs.pop("batch_input_shape"))

    def _subclass(self, class_name: str, /, *args: Any, **kwargs: Any) -> None:
        regularizer = kwargs.pop("activity_regularizer", None)
        name, trainable = self._common_options(args, kwargs)
        self._calls = Calls(type(self))
        self._bind(_core.layer.subclass(self, class_name, name, trainable))
        self._take_policy(kwargs)
        if regularizer is not None:
            self.activity_regularizer = regularizer

    def _take_policy(self, kwargs: Mapping[str, Any]) -> None:
        self.dtype_policy = kwargs.get("dtype")
        _core.layer.set_autocast(self, kwargs.get("autocast", not (self._body and _core.layer.is_model(self._body))))

    def _common_options(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, bool]:
        for unknown in [*args, *kwargs.keys() - {"name", "trainable", "dtype", "autocast"}]:
            raise TypeError(f"{type(self).__name__} got the unexpected argument {unknown!r}.")
        if self._overrides("losses"):
            raise TypeError(
                f"{type(self).__name__} defines 'losses', which tahr's steps don't read. Call add_loss, or define a "
                "model's compute_loss."
            )
        return kwargs.get("name") or "", kwargs.get("trainable", True) and type(self).trainable is not False  # type: ignore[comparison-overlap]

    @classmethod
    def _class_for(cls, handle: Handle) -> type[Self]:
        general: Any = Layer._model_class if _core.layer.is_model(handle) else cls
        return cls._built_in_classes.get(("layer", _core.layer.class_name(handle)), general)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Applies the layer. On an `Input`'s descendants, this describes a model. On data, it gives a tensor."""
        handle = self._get_handle()
        if self._calls:
            return self._calls.enter(self, tuple(_texts.in_arrays(self, args)), kwargs)
        return self._call_built_in(handle, args, kwargs)

    def _call_built_in(self, native: Handle, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if args and isinstance(args[0], Mapping) and _core.layer.takes_images(native):
            keys = _scene_keys(self.name, args[0])
            outputs = _core.layer.call(native, *self._flat_call(tuple(args[0][key] for key in keys), kwargs))
            return {**args[0], **dict(zip(keys, outputs, strict=True))}
        inputs, options = self._flat_call(args, kwargs)
        return self._shape_outputs(_core.layer.call(native, _texts.for_layer(native, inputs), options))

    def _flat_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """A built-in layer's inputs and options."""
        given = [*args, *(kwargs.pop(name, None) for name in _INPUT_NAMES)]
        inputs = [item for value in given if value is not None for item in self._flat_inputs(value)]
        masks = [kwargs.pop(f"{name}_mask", None) for name in ("query", "value", "key")]
        if any(mask is not None for mask in masks):
            kwargs["mask"] = masks[: len(inputs)]
        for unknown in kwargs.keys() - _CALL_OPTIONS:
            raise TypeError(f"A call of '{self.name}' takes no argument '{unknown}'. It takes {_CALL_OPTIONS}.")
        for name in ("mask", "initial_state"):
            if kwargs.get(name) is not None and not isinstance(kwargs[name], list | tuple):
                kwargs[name] = [kwargs[name]]
        if kwargs.get("initial_state") is not None:
            kwargs["initial_state"] = _tree.split(kwargs["initial_state"], lambda node: hasattr(node, "shape"))[0]
        return inputs, kwargs

    def _flat_inputs(self, value: Any) -> list[Any]:
        if isinstance(value, Layer):
            raise TypeError(f"'{self.name}' was called on the layer '{value.name}'. Call it on that layer's output.")
        if isinstance(value, list | tuple) and any(hasattr(item, "__array__") for item in value):
            return list(value)
        return [value]

    def _shape_outputs(self, outputs: list[Any]) -> Any:
        return _tree.one_or_list(outputs)

    def build(self, input_shape: Any) -> None:
        """Makes the weights for inputs of this shape, batch axis included. It runs once, before the first call."""
        if not self._is_building:
            self._build_with(None, [input_shape])
        elif self._body:
            _core.layer.build(self._body, shapes_of(input_shape))

    def _build_with(self, build: Callable[[], None] | None, shapes: list[Any]) -> None:
        given = [shape for shape in shapes if shape is not None]
        if not self._calls:
            _core.layer.build(self, shapes_of(given))
            return
        self._pending_build = build
        try:
            self._calls.build_directly(self, _tree.one_or_list(given))
        finally:
            self._pending_build = None

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """What the layer computes."""
        if not self._calls:
            return self(*args, **kwargs)
        if not self._body:
            raise NotImplementedError(f"{type(self).__name__} must define call.")
        outputs = self._call_built_in(self._body, args, kwargs)
        _bodies.require_not_shadowed(self, self._body)
        return outputs

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        """The mask of the outputs, from that of the inputs."""
        if not self._built_in or _core.layer.is_model(self):
            return mask if self.supports_masking else None
        if mask is None and self._built_in not in ("Embedding", "Masking"):
            return None
        given = self._flat_inputs(inputs)
        masks = [*(mask if isinstance(mask, list | tuple) else [mask]), *[None] * len(given)]
        masked = [_core.tensor.with_mask(x, each) for x, each in zip(given, masks, strict=False)]
        found = _bodies.output_masks(self, self._body, masked) if self._body else _core.layer.output_masks(self, masked)
        if found is None:
            return mask if _core.layer.supports_masking(self._body) else None
        return _tree.one_or_list(found)

    def compute_output_shape(self, input_shape: Any) -> Any:
        """Found by tracing the layer, so a subclass needn't define it."""
        input_layer = built_in_class("layer", "InputLayer")
        shapes, structure = _tree.split(input_shape, is_shape)
        outputs = self(
            _tree.join(structure, [_core.layer.input_tensor(input_layer(batch_shape=shape)) for shape in shapes])
        )
        tensors, template = _tree.split(outputs, lambda value: isinstance(value, Tensor))
        return _tree.join(template, [tensor.shape for tensor in tensors])

    def add_weight(
        self,
        *args: Any,
        shape: Sequence[int] | None = None,
        initializer: Any = None,
        dtype: Any = None,
        trainable: bool = True,
        regularizer: Any = None,
        constraint: Any = None,
        name: str | None = None,
        autocast: bool = True,
        aggregation: str = "none",
    ) -> Variable:
        """Makes a weight. By position, it takes the shape, the initializer and the type."""
        if args and isinstance(args[0], str):
            name, args = args[0], args[1:]
        if len(args) > 3:
            raise TypeError("After the shape, the initializer and the dtype, add_weight takes its arguments by name.")
        shape, initializer, dtype = [*args, *[shape, initializer, dtype][len(args) :]]
        self._require_no_rerun(f"the weight '{name}'" if name else "a weight")
        self._follow_parts()
        if initializer is None:
            initializer = "glorot_uniform" if "float" in dtype_name(dtype or self.variable_dtype) else "zeros"
        functions = {"initializer": initializer, "regularizer": regularizer, "constraint": constraint}
        with self._keeping_functions():
            options = {kind: handle_of(kind, value) for kind, value in functions.items() if value is not None}
        self._outlive_references()
        name = name or f"variable_{len(_core.layer.own_weights(self))}"
        keywords = options | {"trainable": trainable, "dtype": dtype, "autocast": autocast}
        return _core.layer.add_weight(self, name, () if shape is None else shape, keywords)

    def add_variable(self, shape: Sequence[int], initializer: Any, dtype: Any = None, **kwargs: Any) -> Variable:
        """The same as `add_weight`."""
        return self.add_weight(shape, initializer, dtype, **kwargs)

    def _require_no_rerun(self, what: str) -> None:
        if self._calls and self._calls.is_running and self._calls.has_run:
            raise InputError(
                f"'{self.name}' makes {what} anew in its call, so it would never be trained. Make it in build or "
                "__init__."
            )

    def add_loss(self, loss: Any) -> None:
        """In `call`: adds the sum of `loss` to the model's loss."""
        if self._is_building or not self.built:
            raise InputError(
                f"'{self.name}' calls add_loss before its call, which starts with no losses. Call it there, or give "
                "add_weight a regularizer."
            )
        for each in loss if isinstance(loss, list | tuple) else [loss]:
            _core.layer.add_loss(self, each)

    def add_metric(self, value: Any, name: str) -> None:
        """In `call`: has `fit` and `evaluate` report the mean of `value`."""
        _core.layer.add_metric(self, value, name)

    @property
    def name(self) -> str:
        """Its name, which no other layer of a model may have."""
        return str(_core.layer.name(self))

    @property
    def dtype_policy(self) -> DTypePolicy:
        """The types that the layer computes in and keeps its weights in. It can be set until the layer is built."""
        return DTypePolicy(_core.layer.policy(self))

    @dtype_policy.setter
    def dtype_policy(self, value: Any) -> None:
        for native in filter(None, (self._body, self._handle)):
            _core.layer.set_policy(native, policy_name(value))

    @property
    def variable_dtype(self) -> str:
        """The type that its weights are kept in."""
        return str(self.dtype_policy.variable_dtype)

    @property
    def compute_dtype(self) -> str:
        """The type that it computes in."""
        return str(self.dtype_policy.compute_dtype)

    @property
    def autocast(self) -> bool:
        """Whether inputs that are floats are cast to the `compute_dtype`."""
        return bool(_core.layer.autocast(self))

    @autocast.setter
    def autocast(self, value: bool) -> None:
        _core.layer.set_autocast(self, value)

    dtype, input_dtype = variable_dtype, compute_dtype

    @property
    def built(self) -> bool:
        """Whether it has made its weights."""
        return self._is_declared_built or bool(_core.layer.built(self))

    @built.setter
    def built(self, value: bool) -> None:
        """A subclass that says it is built has no `build` run for it."""
        if not value and _core.layer.built(self):
            raise AttributeError(f"'{self.name}' is built, and can't be built again. Make a new layer.")
        self._is_declared_built = bool(value and self._calls and not self._is_building)

    @property
    def trainable(self) -> bool:
        """Setting it reaches every depth. A compiled model follows it from its next step on."""
        return bool(_core.layer.trainable(self))

    @trainable.setter
    def trainable(self, value: bool) -> None:
        if not any(inner._has_trainable_setter() for inner in _core.layer.flatten(self)[1:]):
            _core.layer.set_trainable(self, value)
            return
        _core.layer.set_own_trainable(self, value)
        for inner in _core.layer.layers(self):
            inner.trainable = value

    @classmethod
    def _has_trainable_setter(cls) -> bool:
        return cls._overrides("trainable") and getattr(cls.trainable, "fset", None) is not None

    @property
    def supports_masking(self) -> bool:
        """Whether it hands its input's mask on to its output."""
        if not self._calls:
            return bool(_core.layer.supports_masking(self))
        return bool(vars(self).get("supports_masking", self._calls.computes_mask or "_body_options" in vars(self)))

    @supports_masking.setter
    def supports_masking(self, value: bool) -> None:
        vars(self)["supports_masking"] = value
        if not self._calls:
            _core.layer.set_supports_masking(self, value)
            _core.layer.note_late_setting()

    @property
    def input_spec(self) -> Any:
        """A subclass's `InputSpec`, or a list or a dictionary of them."""
        return vars(self).get("input_spec")

    @input_spec.setter
    def input_spec(self, value: Any) -> None:
        if value is not None and not self._calls:
            raise AttributeError(f"'{self.name}' checks its own inputs. Only a subclass with a call has an input_spec.")
        vars(self)["input_spec"] = value

    @property
    def activity_regularizer(self) -> Any:
        """Adds a penalty on the outputs, divided by the batch size."""
        stored = None if self._calls else _core.layer.config(self).get("activity_regularizer")
        return vars(self).get("activity_regularizer") or regularizers.get(stored)

    @activity_regularizer.setter
    def activity_regularizer(self, value: Any) -> None:
        if not self._calls:
            raise AttributeError(f"The activity_regularizer of '{self.name}' can't change. Make a new layer.")
        regularizer = vars(self)["activity_regularizer"] = regularizers.get(value)
        with self._keeping_functions():
            handle = None if regularizer is None else handle_of("regularizer", regularizer)
        _core.layer.set_activity_regularizer(self, handle)
        if _core.layer.built(self):
            _core.layer.note_late_setting()

    @property
    def weights(self) -> list[Variable]:
        """All its weights, with those of the layers inside it."""
        return list(_core.layer.weights(self))

    @property
    def variables(self) -> list[Variable]:
        """The weights, and then the rest of the state."""
        return list(_core.layer.variables(self))

    @property
    def trainable_weights(self) -> list[Variable]:
        """The weights that training changes."""
        return list(_core.layer.usual_trainable_variables(self))

    @property
    def trainable_variables(self) -> list[Variable]:
        """What a step trains. A subclass may narrow this or `trainable_weights`."""
        if self._overrides("trainable_weights") and not self._overrides("trainable_variables"):
            return self.trainable_weights
        return list(_core.layer.usual_trainable_variables(self))

    @property
    def non_trainable_weights(self) -> list[Variable]:
        """The weights that no optimizer changes, such as frozen ones."""
        return list(_core.layer.non_trainable_variables(self))

    non_trainable_variables = non_trainable_weights

    @property
    def metrics(self) -> list[Any]:
        """The metrics that are attributes, at every depth."""
        kind = Bound._kinds["metric"]
        return [metric for layer in _core.layer.flatten(self) for metric in layer._attributes(kind).values()]

    @property
    def losses(self) -> list[Tensor]:
        """What regularizers and `add_loss` gave in the last call, at every depth."""
        return list(_core.layer.losses(self))

    @property
    def input(self) -> Any:
        """The symbolic input of a model, or of a layer's first use in one."""
        return _tree.one_or_list(_core.layer.inputs(self))

    @property
    def output(self) -> Any:
        """The symbolic output of a model, or of a layer's first use in one."""
        return self._shape_outputs(_core.layer.outputs(self))

    @property
    def input_shape(self) -> Any:
        """The shape of `input`."""
        return _tree.one_or_list([tensor.shape for tensor in _core.layer.inputs(self)])

    @property
    def output_shape(self) -> Any:
        """The shape of `output`."""
        return _tree.one_or_list([tensor.shape for tensor in _core.layer.outputs(self)])

    def get_weights(self) -> list[Array]:
        """A copy of each of its `weights`."""
        return list(_core.layer.get_weights(self))

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Changes nothing unless every array fits."""
        _core.layer.set_weights(self, weights)

    def count_params(self) -> int:
        """The number of elements in all its weights."""
        return int(_core.layer.count_params(self))

    def reset_state(self) -> None:
        """Zeroes the states of stateful recurrent layers, at every depth."""
        _core.layer.reset_states(self)

    reset_states = reset_state

    def get_config(self) -> dict[str, Any]:
        if not self._calls or self._body:
            native = self._body or self
            inner = {
                option: [each._serialize() for each in held] if isinstance(held, list) else held._serialize()
                for option, held in _core.layer.layer_options(native).items()
            }
            own = _core.layer.config(native) | inner
        else:
            own = {}
        if not self._is_built_in() and not self._overrides("get_config"):
            own = super().get_config()
        common = {"name": self.name, "trainable": self.trainable}
        if self._calls and self.activity_regularizer is not None and not _core.layer.is_model(self):
            own["activity_regularizer"] = from_json(to_json(self.activity_regularizer))
        if (policy := _core.layer.policy(self)) != "float32" and self._built_in != "InputLayer":
            common["dtype"] = policy
        if self._calls and not self.autocast and not self._body:
            common["autocast"] = False
        return own | {key: value for key, value in common.items() if self._takes(key)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        options = {key: deserialize_nested(value) for key, value in with_named_policy(config).items()}
        regularizer = None if cls._takes("activity_regularizer") else options.pop("activity_regularizer", None)
        made = cls(**{k: v for k, v in options.items() if k not in ("name", "trainable", "dtype") or cls._takes(k)})
        if regularizer is not None:
            made.activity_regularizer = regularizer
        return made

    def __getattr__(self, name: str) -> Any:
        """A built-in layer's options, weights and inner layers."""
        if "_handle" in vars(self) and not name.startswith("_") and (not self._calls or self._body):
            native = self._body or self
            if not _core.layer.is_model(native) and name in (found := _bodies.settings_of(native)):
                return _option(name, found[name])
        raise AttributeError(f"{type(self).__name__} has no attribute '{name}'.")

    def __setattr__(self, name: str, value: Any) -> None:
        if "_handle" in vars(self) and not isinstance(getattr(type(self), name, None), property):
            if not self._calls and name[0] != "_":
                self._require_changeable(name, value)
                self._outlive_references()
            elif "_body_options" in vars(self) and name[0] != "_":
                self._set_body_option(name, value)
            self._holdings().note(self, name, value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._holdings().drop(self, name)

    def _require_changeable(self, name: str, value: Any) -> None:
        if name in (*_HOOKS, *STEP_METHODS, *_bodies.INNER_HOOKS[3:]):
            raise AttributeError(f"The '{name}' of '{self.name}' can't be replaced. Define it in a subclass.")
        if _core.layer.is_model(self) and _core.layer.class_name(self) != "Gan":
            if name == "loss":
                raise AttributeError("Give a model its loss with compile.")
            return
        settings = _bodies.settings_of(self)
        is_changed = not _bodies.is_setting(settings[name], value) if name in settings else name in _bodies.INNER_HOOKS
        if is_changed:
            raise AttributeError(
                f"The '{name}' of '{self.name}' can't change. Make a new layer, or give a weight a value with assign."
            )

    def _set_body_option(self, name: str, value: Any) -> None:
        """Until it is built, the body can be made anew. Afterwards, its call refuses another value."""
        options = self._body_options
        options.changed.discard(name)
        if not _core.layer.built(self._body) and name in _core.layer.config(self._body):
            with contextlib.suppress(TypeError, InputError):
                given = options.given | {name: value, "name": self.name, "trainable": self.trainable}
                self._body, options.given = self._make_built_in(given), given
                options.changed.add(name)

    def _holdings(self) -> Holdings:
        holdings: Holdings = vars(self).get("_held_parts") or vars(self).setdefault("_held_parts", Holdings())
        return holdings

    def _follow_parts(self) -> None:
        self._holdings().follow(self)

    def _parts_of_kind(self, kind: type[Any]) -> list[Part]:
        attributes = [item for item in list(vars(self).items()) if item[0] != "_given"]
        found = (part for name, value in attributes for part in parts_of(name, name, value))
        return [part for part in found if isinstance(part.value, kind) and part.value is not self]

    def _attributes(self, kind: type[Any]) -> dict[str, Any]:
        """The attributes of a class, also from inside lists and dictionaries, under Keras's names for them."""
        return {part.path: part.value for part in self._parts_of_kind(kind)}

    def _is_stored_as_own(self) -> bool:
        """Whether it takes its class to bring all of it back from a file."""
        return bool(self._calls)

    def _on_build(self, shapes: list[Any], positional: Any, keywords: Any) -> None:
        assert self._calls
        self._is_building = True
        try:
            self._follow_parts()
            if self._pending_build:
                self._pending_build()
            elif not self._is_declared_built:
                self._calls.build(self, shapes, template_of(positional, keywords))
            self._follow_parts()
        finally:
            self._is_building = False

    def _on_call(self, inputs: list[Tensor], training: bool | None, positional: Any, keywords: Any) -> list[Any]:
        assert self._calls
        self._follow_parts()
        return self._calls.run(self, inputs, training, template_of(positional, keywords))

    def _on_initial_states(self, input_shape: tuple[int, ...]) -> list[Any]:
        """For a cell of an `RNN`."""
        if self._overrides("get_initial_state"):
            return _tree.split(self.get_initial_state(batch_size=input_shape[0]), lambda node: hasattr(node, "shape"))[
                0
            ]
        if self._body:
            return list(_core.layer.initial_states(self._body, input_shape))
        sizes = getattr(self, "state_size", ())
        shapes = [(size,) if isinstance(size, int) else size for size in ([sizes] if isinstance(sizes, int) else sizes)]
        return [OPS["zeros"]((input_shape[0], *shape), self.compute_dtype) for shape in shapes]

    def _on_remake(self) -> Self:
        return self.from_config(self.get_config())

    def _on_takes_keyword(self, name: str) -> bool:
        assert self._calls
        # Python's own call refuses any other that it has no parameter for.
        return name != "mask" or name in self._calls.parameters

    def _on_config(self) -> dict[str, Any]:
        config = {key: value for key, value in self.get_config().items() if key not in ("name", "trainable")}
        calls = self._calls.stored() if self._calls else []
        return config | ({STORED_CALLS: calls} if calls else {})

    def _on_sublayers(self) -> dict[str, Any]:
        self._follow_parts()
        return ({"_body": self._body} if self._body else {}) | self._attributes(Layer)

    def _on_sublayers_by_key(self) -> dict[str, Any]:
        return {part.key: part.value for part in self._parts_of_kind(Layer)}

    def _on_trainable_variables(self) -> list[Variable] | None:
        if not self._overrides("trainable_variables", "trainable_weights"):
            return None
        return list(self.trainable_variables) if _core.layer.trainable(self) else []

    def __repr__(self) -> str:
        if "_handle" not in vars(self):
            return super().__repr__()
        return f"<{type(self).__name__} name={self.name}, built={self.built}>"


def _option(name: str, value: Any) -> Any:
    if name.endswith("activation"):
        return activations.get(value)
    return tuple(value) if isinstance(value, list) and not any(isinstance(x, Layer) for x in value[:1]) else value


def _scene_keys(layer: str, scene: Mapping[str, Any]) -> list[str]:
    """What an image layer changes. It hands on the rest."""
    if "bounding_boxes" in scene:
        raise InputError(f"'{layer}' can't move bounding boxes. For those, run the model under KERAS_BACKEND=tahr.")
    if "images" not in scene:
        raise InputError(f"'{layer}' needs the key 'images' in a dictionary, and got {list(scene)}.")
    return [key for key in ("images", "labels", "segmentation_masks") if key in scene]
