"""Attributes that are built when somebody first looks.

An attribute is *pending* while a `LazyValue` stands in for it. Reading it keeps the promise and stores
the value as an ordinary attribute. Assigning it does the same without building anything. From then
on that value is the truth, and `pending` no longer returns the promise. Code that computes on
columns therefore asks `pending` first, and otherwise reads the objects as pycocotools would.
"""

import abc
import copy
import os
import threading
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np

from hotcoco._utils.gc import collection_paused

Function = TypeVar("Function", bound=Callable[..., Any])
SomeLazyValue = TypeVar("SomeLazyValue", bound="LazyValue")
SomeLazy = TypeVar("SomeLazy", bound="Lazy")

_PROMISES = "_hotcoco_promises"
_ORIGIN = "_hotcoco_origin"
_lock = threading.RLock()


def building() -> "threading.RLock":
    """Held while a promise is kept, so that all threads get the same objects."""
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

    def keep(self) -> dict[str, Any]:
        with building():
            if self.values is None:
                with collection_paused():
                    self.values = self.build()
            return self.values


class _Plain:
    """Owns the real `__dict__`, which `Lazy` hides."""


_attributes_of: Callable[[Any], dict[str, Any]] = vars(_Plain)["__dict__"].__get__


class deferred:
    """Declares an attribute that may be pending. An instance's own value comes first, so later reads cost nothing."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        with building():
            attributes = _attributes_of(instance)
            if self.name not in attributes:
                promise = attributes.get(_PROMISES, {}).get(self.name)
                if promise is None:
                    raise AttributeError(f"{type(instance).__name__!r} object has no attribute {self.name!r}")
                attributes[self.name] = promise.keep()[self.name]
                _forget(attributes, self.name)
            return attributes[self.name]


def _forget(attributes: dict[str, Any], name: str) -> None:
    # A new dict each time, since shallow copies share the old one.
    attributes[_PROMISES] = {other: promise for other, promise in attributes[_PROMISES].items() if other != name}


class Lazy(_Plain):
    """Copies stay lazy. `vars()` and pickles build everything, so they hold just what pycocotools' do."""

    @property
    def __dict__(self) -> dict[str, Any]:
        attributes = _attributes_of(self)
        for name in attributes.get(_PROMISES, ()):
            getattr(self, name)
        attributes.pop(_PROMISES, None)
        attributes.pop(_ORIGIN, None)
        return attributes

    @__dict__.setter
    def __dict__(self, attributes: dict[str, Any]) -> None:
        vars(_Plain)["__dict__"].__set__(self, attributes)

    def __delattr__(self, name: str) -> None:
        attributes = _attributes_of(self)
        if name in attributes.get(_PROMISES, ()):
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


def defer(instance: Any, promise: LazyValue, names: tuple[str, ...] | None = None) -> None:
    for name in names or promise.names:
        if isinstance(getattr(type(instance), name, None), deferred):
            attributes = _attributes_of(instance)
            attributes[_PROMISES] = {**attributes.get(_PROMISES, {}), name: promise}
            attributes.pop(name, None)
        else:  # A subclass has its own property or default, or the object only borrows our methods.
            setattr(instance, name, promise.keep()[name])


def pending(instance: Any, name: str, kind: type[SomeLazyValue]) -> SomeLazyValue | None:
    """The promise behind an attribute that nobody has seen or assigned."""
    if not isinstance(instance, Lazy):
        return None
    attributes = _attributes_of(instance)
    promise = attributes.get(_PROMISES, {}).get(name)
    return promise if isinstance(promise, kind) and promise.values is None and name not in attributes else None


def set_origin(instance: Any, name: str) -> None:
    """Remember what messages call an object's contents, out of the sight of `vars()`."""
    if isinstance(instance, Lazy):
        _attributes_of(instance)[_ORIGIN] = name


def origin_of(instance: Any, default: str) -> str:
    name: str = _attributes_of(instance).get(_ORIGIN, "") if isinstance(instance, Lazy) else ""
    return name or default


def native(function: Function) -> Function:
    """Marks a method that a faster path may stand in for, as long as nobody replaces it."""
    vars(function)["_native"] = function
    return function


def is_native(instance: Any, name: str) -> bool:
    """False once the method is overridden, on a subclass, on our class or on the instance."""
    method = getattr(instance, name, None)
    function = getattr(method, "__func__", None)
    # `functools.wraps` copies the mark, but the copy points at the original.
    marked = function is not None and getattr(function, "_native", None) is function
    return marked and getattr(function, "__name__", None) == name and getattr(method, "__self__", None) is instance


_IMMUTABLE = frozenset({int, float, str, bool, type(None), np.int64, np.int32, np.float64, np.str_})


def snapshot(value: Any) -> Any:
    """A deep copy that is quick on plain lists and dicts."""
    if type(value) is list:
        return [item if type(item) in _IMMUTABLE else snapshot(item) for item in value]
    if type(value) is dict:
        return {key: item if type(item) in _IMMUTABLE else snapshot(item) for key, item in value.items()}
    return copy.deepcopy(value)
