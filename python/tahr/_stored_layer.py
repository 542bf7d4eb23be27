"""What a file holds for a layer beside its config: its arrays, and the shapes that it was built for."""

from collections.abc import Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

from tahr import _core, _tree
from tahr._bound import Array, as_array
from tahr._calls import is_shape
from tahr._derived import Configured
from tahr.errors import InputError


class StoredLayer(Configured):
    """The part of `Layer` that saving and loading call, and that a subclass may override."""

    if TYPE_CHECKING:

        @property
        def name(self) -> str: ...
        @property
        def built(self) -> bool: ...
        def build(self, input_shape: Any) -> None: ...

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        """Puts the arrays that a file holds for this layer, without its sublayers, into `store`."""
        for index, weight in enumerate(_core.layer.own_weights(self)):
            store[str(index)] = weight.numpy()

    def load_own_variables(self, store: Mapping[str, Any]) -> None:
        """Takes back what `save_own_variables` stored."""
        weights = _core.layer.own_weights(self)
        if (count := sum(key.isdigit() for key in store)) != len(weights):
            raise InputError(f"'{self.name}' has {len(weights)} weights of its own, and the file has {count} for it.")
        for index, weight in enumerate(weights):
            weight.assign(store[str(index)])

    def get_build_config(self) -> dict[str, Any] | None:
        """What `build_from_config` needs to make the weights when a file is opened."""
        shapes = _core.layer.built_shapes(self)
        return {"input_shape": _tree.one_or_list(shapes)} if shapes else None

    def build_from_config(self, config: Mapping[str, Any]) -> None:
        """Builds the layer from what `get_build_config` gave, when it is loaded."""
        if "shapes_dict" in config:
            self.build(**config["shapes_dict"])
        elif "input_shape" in config:
            shapes, structure = _tree.split(config["input_shape"], is_shape)
            self.build(_tree.join(structure, map(tuple, shapes)))

    def _on_save_own_variables(self) -> dict[str, Array] | None:
        self._refuse_assets("save_assets")
        if not self._overrides("save_own_variables"):
            return None
        store: dict[str, Any] = {}
        self.save_own_variables(store)
        return {key: as_array(value).copy() for key, value in store.items()}

    def _on_loads_own_variables(self) -> bool:
        self._refuse_assets("load_assets")
        return self._overrides("load_own_variables")

    def _on_load_own_variables(self, stored: dict[str, Array]) -> None:
        self.load_own_variables({key: value.copy() for key, value in stored.items()})

    def _refuse_assets(self, hook: str) -> None:
        if self._overrides(hook):
            raise InputError(
                f"The layer '{self.name}' has a {hook}, and tahr's files hold no assets of a layer. Keep the data in "
                "its get_config, or as arrays with save_own_variables and load_own_variables."
            )

    def _on_build_config(self) -> dict[str, Any] | None:
        return self.get_build_config() if self._overrides("get_build_config") else None

    def _on_build_from_config(self, stored: dict[str, Any]) -> bool:
        if self.built or not self._overrides("build_from_config", "get_build_config"):
            return False
        self.build_from_config(stored)
        return True
