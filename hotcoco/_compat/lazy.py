"""Attributes that are built when somebody first looks.

An attribute is *unmaterialized* while a `LazyValue` stands in for it. Reading it builds the value and stores it as an
ordinary attribute. Assigning it does the same without building anything. From then on later steps use that value.
Code that computes on columns therefore asks `unmaterialized` first, and otherwise reads the objects.
"""

import abc
import copy
import os
import threading
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from hotcoco._utils.gc import collection_paused

Function = TypeVar("Function", bound=Callable[..., Any])
SomeLazyValue = TypeVar("SomeLazyValue", bound="LazyValue")
SomeLazy = TypeVar("SomeLazy", bound="Lazy")

_LAZY_VALUES = "_hotcoco_lazy"
_ORIGIN = "_hotcoco_origin"
_lock = threading.RLock()


def building() -> "threading.RLock":
    """Give the lock that is held while a value is built, so that all threads get the same objects."""
    return _lock


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # A child must not inherit the lock from a thread that it lacks.
    os.register_at_fork(after_in_child=_renew_lock)


class LazyValue(abc.ABC):
    """Builds a group of attributes once. Shallow copies of an object share it, and so share the values."""

    names: ClassVar[tuple[str, ...]]
    values: dict[str, Any] | None = None

    @abc.abstractmethod
    def build(self) -> dict[str, Any]: ...

    def materialize(self) -> dict[str, Any]:
        with building():
            if self.values is None:
                with collection_paused():
                    self.values = self.build()
            return self.values


class _Plain:
    """Owns the real `__dict__`, which `Lazy` hides."""


_attributes_of: Callable[[Any], dict[str, Any]] = vars(_Plain)["__dict__"].__get__


class deferred:
    """Declares an attribute that may be lazy. An instance's own value comes first, so later reads cost nothing."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        with building():
            attributes = _attributes_of(instance)
            if self.name not in attributes:
                lazy_value = attributes.get(_LAZY_VALUES, {}).get(self.name)
                if lazy_value is None:
                    raise AttributeError(f"{type(instance).__name__!r} object has no attribute {self.name!r}")
                attributes[self.name] = lazy_value.materialize()[self.name]
                _forget(attributes, self.name)
            return attributes[self.name]


def _forget(attributes: dict[str, Any], name: str) -> None:
    # A new dict each time, since shallow copies share the old one.
    attributes[_LAZY_VALUES] = {
        other: lazy_value for other, lazy_value in attributes[_LAZY_VALUES].items() if other != name
    }


class Lazy(_Plain):
    """Copies stay lazy. `vars()` and pickles build everything, so they hold just what pycocotools' do."""

    @property
    def __dict__(self) -> dict[str, Any]:
        attributes = _attributes_of(self)
        for name in attributes.get(_LAZY_VALUES, ()):
            getattr(self, name)
        attributes.pop(_LAZY_VALUES, None)
        attributes.pop(_ORIGIN, None)
        return attributes

    @__dict__.setter
    def __dict__(self, attributes: dict[str, Any]) -> None:
        vars(_Plain)["__dict__"].__set__(self, attributes)

    def __delattr__(self, name: str) -> None:
        attributes = _attributes_of(self)
        if name in attributes.get(_LAZY_VALUES, ()):
            attributes.setdefault(name, None)
            _forget(attributes, name)
        super().__delattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__

    def __reduce_ex__(self, protocol: Any) -> Any:
        return super().__reduce_ex__(max(protocol, 2))  # Older protocols cannot rebuild a subclass of ours.

    def __copy__(self: SomeLazy) -> SomeLazy:
        twin = type(self).__new__(type(self))
        _attributes_of(twin).update(_attributes_of(self))
        return twin

    def __deepcopy__(self: SomeLazy, memo: dict[int, Any]) -> SomeLazy:
        twin = memo[id(self)] = type(self).__new__(type(self))
        with building(), collection_paused():
            _attributes_of(twin).update(copy.deepcopy(_attributes_of(self), memo))
        return twin

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if {"__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__slots__"} & vars(cls).keys():
            for name in {"__copy__", "__deepcopy__"} - vars(cls).keys():
                setattr(cls, name, None)  # `copy` then goes through the subclass's own protocol.


def defer(instance: object, lazy_value: LazyValue, names: tuple[str, ...] | None = None) -> None:
    for name in names or lazy_value.names:
        if isinstance(getattr(type(instance), name, None), deferred):
            attributes = _attributes_of(instance)
            attributes[_LAZY_VALUES] = {**attributes.get(_LAZY_VALUES, {}), name: lazy_value}
            attributes.pop(name, None)
        else:  # A subclass has its own property or default, or the object only borrows our methods.
            setattr(instance, name, lazy_value.materialize()[name])


def unmaterialized(instance: object, name: str, kind: type[SomeLazyValue]) -> SomeLazyValue | None:
    """Find the lazy value behind an attribute that nobody has seen or assigned."""
    if not isinstance(instance, Lazy):
        return None
    attributes = _attributes_of(instance)
    lazy_value = attributes.get(_LAZY_VALUES, {}).get(name)
    return lazy_value if isinstance(lazy_value, kind) and lazy_value.values is None and name not in attributes else None


def set_origin(instance: object, name: str) -> None:
    """Remember what messages call an object's contents, out of the sight of `vars()`."""
    if isinstance(instance, Lazy):
        _attributes_of(instance)[_ORIGIN] = name


def origin_of(instance: object, default: str) -> str:
    name: str = _attributes_of(instance).get(_ORIGIN, "") if isinstance(instance, Lazy) else ""
    return name or default


def has_fast_path(function: Function) -> Function:
    """Mark a method that a faster path may stand in for, as long as nobody replaces it."""
    vars(function)["_fast_path"] = function
    return function


def is_overridden(instance: object, *names: str) -> bool:
    """Tell whether any of these methods is replaced, on a subclass, on our class or on the instance."""
    for name in names:
        method = getattr(instance, name, None)
        function = getattr(method, "__func__", None)
        # `functools.wraps` copies the mark, but the copy points at the original.
        marked = function is not None and getattr(function, "_fast_path", None) is function
        if not (
            marked and getattr(function, "__name__", None) == name and getattr(method, "__self__", None) is instance
        ):
            return True
    return False
