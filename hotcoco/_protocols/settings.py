"""`Settings` from the names and options that a user gives, and from a pickle."""

import math
import operator
from collections.abc import Mapping
from typing import Any

from hotcoco._core.geometry import Geometry
from hotcoco._core.options import OPTIONS, Option, checked
from hotcoco._core.settings import NO_LIMIT, Protocol, Settings
from hotcoco._core.summary import standard_suffixes
from hotcoco._core.user_similarity import UserSimilarity, any_thresholds
from hotcoco._data.dataset import NOMINAL_SIDE, READING_OPTIONS, Dataset, ReadOptions
from hotcoco._data.units import NAME_THE_IMAGES
from hotcoco._geometry import GEOMETRIES, coco_defaults
from hotcoco._protocols import PROTOCOLS, VERSIONS
from hotcoco._utils.errors import InputError, warn


def all_options() -> dict[str, Option]:
    """List the general options, and those of every geometry and protocol."""
    variants = [kind for protocol in PROTOCOLS.values() for kind in (protocol.geometries or {}).values()]
    parts: list[Any] = [*GEOMETRIES.values(), *variants, *PROTOCOLS.values()]
    return OPTIONS | {name: each for part in parts for name, each in part.options.items()}


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Part the options that say how to score from those that say how to read."""
    scoring = {name: value for name, value in options.items() if name not in READING_OPTIONS}
    return scoring, {name: value for name, value in options.items() if name in READING_OPTIONS}


def read_options(settings: Settings, reading: Mapping[str, Any], *, has_iou_type: bool = True) -> ReadOptions:
    selector = settings.protocol.selector
    screen = selector.screen
    return ReadOptions(
        settings.geometry,
        selector.annotation_fields,
        settings.image_ids,
        has_category_map=settings.category_map is not None,
        ignores_classes=settings.class_agnostic,
        has_iou_type=has_iou_type,
        screen=None if screen is None else lambda truth, predictions: screen(truth, predictions, settings),
        **reading,
    )


def fitted_to(truth: Dataset, settings: Settings, options: Mapping[str, Any]) -> Settings:
    """Take from the ground truth's files the options that the user has left out. Without pixels, no area is known."""
    if stated := {name: value for name, value in truth.defaults.items() if options.get(name) is None}:
        known = {*OPTIONS, *settings.geometry.options, *settings.protocol.options}
        given = {**options, **{name: stated[name] for name in stated.keys() & known}}
        settings = settings_for(settings.protocol.name, settings.geometry.name, given)
    if truth.in_pixels:
        return settings
    if settings.similarity is not None:
        warn(
            f"{truth.name} gives fractions of the image, so {settings.similarity.name} gets no real pixels: every "
            f"image counts as a square of {NOMINAL_SIDE:g}. {NAME_THE_IMAGES}."
        )
    everything, *others = settings.area_ranges
    return settings._replace(area_ranges=(everything, *[(math.inf, math.inf)] * len(others)))


def protocol_named(name: str) -> Protocol:
    """Find the protocol that `NAME` or `NAME@VERSION` stands for."""
    family, at, version = name.partition("@") if isinstance(name, str) else ("", "", "")
    protocol = PROTOCOLS.get(family)
    if protocol is not None and not at:
        return protocol
    if family not in VERSIONS:
        raise InputError(f"protocol must be one of {', '.join(protocol_names())}, not {name!r}")
    return VERSIONS[family](version)


def protocol_names() -> list[str]:
    return [*PROTOCOLS, *(f"{name}@VERSION" for name in VERSIONS)]


def geometry_named(name: str | None, protocol: Protocol) -> type[Geometry[Any]]:
    allowed = protocol.geometries or GEOMETRIES
    name = next(iter(allowed)) if name is None else name
    if not isinstance(name, str) or name not in allowed:
        rules = "" if protocol.geometries is None else f" under {protocol.name.upper()}'s rules"
        raise InputError(f"iou_type must be one of {', '.join(allowed)}{rules}, not {name!r}")
    return allowed[name]


def defaults_of(geometry: type[Geometry[Any]], protocol: Protocol) -> dict[str, Any]:
    """Give the options' defaults. The protocol's come before the geometry's, and those before COCO's."""
    coco = {"iou_thrs": coco_defaults.iou_thresholds(), "max_dets": coco_defaults.MAX_DETS}
    return {**coco, "area_ranges": coco_defaults.AREA_RANGES, **geometry.defaults, **protocol.defaults}


def settings_for(protocol_name: str, iou_type: str | None, options: Mapping[str, Any]) -> Settings:
    """Check the options, and fill in the defaults."""
    protocol = protocol_named(protocol_name)
    geometry = geometry_named(iou_type, protocol)
    given = _checked_for(protocol, geometry, options)
    if "max_dets" in given:
        protocol = _with_fixed_limit(protocol)
    values = defaults_of(geometry, protocol) | given
    ranges = {"all": coco_defaults.ALL_AREAS} | values["area_ranges"]
    limits = tuple(min(operator.index(limit), NO_LIMIT) for limit in values["max_dets"])
    own_suffixes = {name: f"_{name}" for name in given.get("area_ranges", ())}
    return Settings(
        protocol,
        geometry(**{name: values[name] for name in geometry.options if name in values}),
        iou_thrs=tuple(map(float, values["iou_thrs"])),
        max_dets=limits[-1:] if "max_dets" in protocol.defaults else limits,
        area_ranges=tuple(ranges.values()),
        area_names=tuple(ranges),
        area_suffixes=own_suffixes or standard_suffixes(list(ranges)),
        **{name: values[name] for name in _AS_GIVEN if name in values},
        options={name: values[name] for name in protocol.options if name in values},
        similarity=values.get("similarity"),
    )


def _with_fixed_limit(protocol: Protocol) -> Protocol:
    return protocol._replace(limit=protocol.limit._replace(rises=False))


def _checked_for(protocol: Protocol, geometry: type[Geometry[Any]], options: Mapping[str, Any]) -> dict[str, Any]:
    known = all_options() | {"similarity": Option(UserSimilarity.of, "a function, so it has no flag")}
    if options.get("similarity") is not None:
        known["iou_thrs"] = known["iou_thrs"]._replace(check=any_thresholds)
    given = checked(options, known)
    for other in PROTOCOLS.values():
        foreign = given.keys() & other.options.keys() - protocol.options.keys()
        if foreign:
            raise InputError(f"{min(foreign)} is an option of protocol={other.name!r}, not of {protocol.name!r}")
    for name, kind in GEOMETRIES.items():
        foreign = given.keys() & kind.options.keys() - geometry.options.keys()
        if foreign:
            raise InputError(
                f"{min(foreign)} is an option of iou_type={name!r} (--iou-type {name}), not of {geometry.name!r}"
            )
    return given


_AS_GIVEN = ("class_agnostic", "image_ids", "category_ids", "category_map")
# These keys are part of the pickles' format.
_STORED = ("iou_thrs", "max_dets", "area_ranges", "area_names", "area_suffixes", *_AS_GIVEN)


def settings_to_state(settings: Settings) -> dict[str, Any]:
    """Give the settings with every default filled in, so that a pickle never depends on one."""
    names = {"protocol": settings.protocol.name, "iou_type": settings.geometry.name}
    own: dict[str, Any] = {"geometry": settings.geometry.parameters, "options": dict(settings.options)}
    names |= {} if settings.similarity is None else {"similarity": settings.similarity.name}
    own |= {"limit_rises": True} if settings.protocol.limit.rises else {}
    return names | own | {key: getattr(settings, key) for key in _STORED}


def settings_from_state(state: Mapping[str, Any]) -> Settings:
    protocol = protocol_named(state["protocol"])
    if not state.get("limit_rises"):
        protocol = _with_fixed_limit(protocol)
    geometry = geometry_named(state["iou_type"], protocol)(**state["geometry"])
    similarity = UserSimilarity(state["similarity"], state.get("function")) if "similarity" in state else None
    stored = {key: state[key] for key in _STORED}
    return Settings(protocol, geometry, **stored, options=state.get("options", {}), similarity=similarity)
