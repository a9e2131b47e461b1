"""Both libraries, driven through the same random sequence of calls, reads, edits, overrides and copies.

hotcoco builds pycocotools' objects only when somebody looks, so looking changes what it does next.
Each step therefore compares only what that step returns and prints, and reads are steps of their own.
"""

import copy
import pickle
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import assume, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from parity.cases import boxes, cases, param_values, polygons, queries, scores
from parity.sides import OURS, REFERENCE, assert_same, raised
from parity.steps import index, tables, write

sides = st.sampled_from(["cocoGt", "cocoDt"])
places = st.integers(0, 40)
CLONES = {"copy": copy.copy, "deepcopy": copy.deepcopy, "pickle": lambda value: pickle.loads(pickle.dumps(value))}


def pick(items, place):
    items = list(items)
    assume(items)  # Earlier steps may have removed them all.
    return items[place % len(items)]


def annotation(coco, route, place):
    """One annotation dict, reached in one of the ways that programs reach them."""
    if route == "dataset":
        return pick(coco.dataset["annotations"], place)
    if route == "imgToAnns":
        return pick([ann for anns in coco.imgToAnns.values() for ann in anns], place)
    return coco.loadAnns(pick(coco.getAnnIds(), place))[0] if route == "loadAnns" else pick(coco.anns.values(), place)


# Overrides of each stage. `inherited` is the library's own method, already bound.


def ignore_narrow_objects(ev, inherited):
    inherited()
    for anns in ev._gts.values():
        for ann in anns:
            ann["ignore"] = ann["ignore"] or ann["bbox"][2] < 30


def soften(ev, inherited, image, category):
    similarity = inherited(image, category)
    return np.sqrt(similarity) if len(similarity) else similarity


def keep_two(ev, inherited, image, category, area, limit):
    return inherited(image, category, area, min(limit, 2))


OVERRIDES = {"_prepare": ignore_narrow_objects, "computeIoU": soften, "computeOks": soften, "evaluateImg": keep_two}


def override(ev, name, on_instance):
    base = type(ev)

    def method(self, *arguments):
        return OVERRIDES[name](self, getattr(base, name).__get__(self), *arguments)

    if on_instance:
        setattr(ev, name, method.__get__(ev))
    else:
        ev.__class__ = type("Overriding", (base,), {name: method})


class BothLibraries(RuleBasedStateMachine):
    def step(self, act):
        """Apply `act` to each library's evaluator."""
        outcomes = []

        def scenario(lib):
            outcomes.append(raised(lambda: act(self.evaluators[lib.name])))
            # Where pycocotools raises a bare Exception, the promise is a ValueError or a TypeError.
            names = [outcome for outcome in outcomes if isinstance(outcome, str)]
            return outcomes[:1] if names in (["Exception", "ValueError"], ["Exception", "TypeError"]) else outcomes[-1:]

        assert_same(scenario)

    def replace(self, make):
        """Go on with the evaluator that `make(lib, ev)` gives."""

        def scenario(lib):
            self.evaluators[lib.name] = make(lib, self.evaluators.get(lib.name))
            return vars(self.evaluators[lib.name].params)

        assert_same(scenario)

    @property
    def reference(self):
        """Preconditions look at pycocotools' evaluator, which looking does not change."""
        return self.evaluators[REFERENCE.name]

    @initialize(case=cases(min_objects=2), from_files=st.booleans(), evaluated=st.booleans())
    def load(self, case, from_files, evaluated):
        self.case, self.evaluators = case, {}
        with tempfile.TemporaryDirectory() as folder:
            self.replace(lambda lib, _: case.evaluator(lib, Path(folder) if from_files else None))
        self.step(lambda ev: setattr(ev.params, "iouThrs", np.array([0.5, 0.75])))
        if evaluated:
            self.evaluate()

    def teardown(self):
        if OURS.name in getattr(self, "evaluators", ()):
            if self.reference.evalImgs:
                self.accumulate_and_summarize()
            self.step(lambda ev: (ev.ious, ev.evalImgs, index(ev.cocoGt), index(ev.cocoDt)))

    # Calls

    @rule()
    def evaluate(self):
        self.step(lambda ev: ev.evaluate())

    @precondition(lambda self: self.reference.evalImgs)
    @rule()
    def accumulate_and_summarize(self):
        self.step(lambda ev: ev.accumulate() or tables(ev))
        if self.reference.eval:
            self.step(lambda ev: ev.summarize() or ev.stats)

    @rule()
    def score(self):
        self.evaluate()
        self.accumulate_and_summarize()

    @rule()
    def prepare(self):
        self.step(lambda ev: ev._prepare())

    @precondition(lambda self: self.reference.ious)
    @rule(place=places)
    def compute_similarity(self, place):
        cell = pick(self.reference.ious, place)
        self.step(lambda ev: (ev.computeOks if self.case.iou_type == "keypoints" else ev.computeIoU)(*cell))

    @precondition(lambda self: self.reference.evalImgs and self.params_are_unchanged())
    @rule(place=places, area=st.sampled_from([[0, 1e10], [1024, 9216]]), limit=st.sampled_from([1, 2]))
    def evaluate_one_image(self, place, area, limit):
        cell = pick(self.reference.ious, place)
        self.step(lambda ev: ev.evaluateImg(*cell, area, limit))

    def params_are_unchanged(self):
        return repr(vars(self.reference.params)) == repr(vars(self.reference._paramsEval))

    @rule(side=sides, data=st.data())
    def query(self, side, data):
        name, arguments = data.draw(queries(self.case, of_results=side == "cocoDt"))
        self.step(lambda ev: getattr(getattr(ev, side), name)(**arguments))

    @rule(side=sides)
    def create_index(self, side):
        self.step(lambda ev: getattr(ev, side).createIndex())

    @rule(start=st.integers(0, 3), from_file=st.booleans())
    def load_other_results(self, start, from_file):
        results = self.case.results[start::2] or self.case.results
        with tempfile.TemporaryDirectory() as folder:
            source = write(Path(folder) / "dt.json", results) if from_file else results
            self.step(lambda ev: setattr(ev, "cocoDt", ev.cocoGt.loadRes(copy.deepcopy(source))))

    @rule()
    def new_evaluator(self):
        self.replace(lambda lib, ev: lib.COCOeval(ev.cocoGt, ev.cocoDt, self.case.iou_type))

    # Reads

    @rule(name=st.sampled_from(["ious", "evalImgs", "stats"]))
    def read_evaluator(self, name):
        self.step(lambda ev: getattr(ev, name))

    @rule(name=st.sampled_from(["_gts", "_dts"]))
    def read_groups(self, name):
        self.step(lambda ev: {cell: anns for cell, anns in getattr(ev, name).items() if anns})

    @rule(side=sides, name=st.sampled_from(["dataset", "anns", "imgs", "cats", "imgToAnns", "catToImgs"]))
    def read_coco(self, side, name):
        self.step(lambda ev: getattr(getattr(ev, side), name))

    # Edits

    @rule(data=st.data())
    def set_param(self, data):
        values = param_values(self.case)
        name = data.draw(st.sampled_from([name for name in values if name != "areaRng"]))
        value = data.draw(values[name])
        self.step(lambda ev: setattr(ev.params, name, copy.deepcopy(value)))

    @rule(edge=st.sampled_from([256, 1024, 4096]))
    def edit_params_in_place(self, edge):
        self.step(lambda ev: ev.params.areaRng[1].__setitem__(1, edge))

    @rule(side=sides, route=st.sampled_from(["dataset", "anns", "imgToAnns", "loadAnns"]), place=places, data=st.data())
    def edit_annotation(self, side, route, place, data):
        fields = {
            "bbox": boxes,
            "score": scores,
            "area": st.sampled_from([0, 1024, 5000.5]),
            "iscrowd": st.sampled_from([0, 1]),
            "segmentation": boxes.map(polygons),
            "image_id": st.sampled_from(self.case.image_ids),
            "category_id": st.sampled_from(self.case.category_ids),
        }
        name = data.draw(st.sampled_from(list(fields)))
        value = data.draw(fields[name])
        self.step(lambda ev: annotation(getattr(ev, side), route, place).update({name: copy.deepcopy(value)}))

    @rule(side=sides, place=places, reindex=st.booleans())
    def add_annotation(self, side, place, reindex):
        def act(ev):
            anns = getattr(ev, side).dataset["annotations"]
            anns.append(copy.deepcopy(pick(anns, place)) | {"id": 1 + max(ann["id"] for ann in anns)})

        self.step(act)
        if reindex:
            self.create_index(side)

    @rule(side=sides, place=places)
    def drop_an_images_annotations(self, side, place):
        self.step(lambda ev: getattr(ev, side).imgToAnns.pop(pick(self.case.image_ids, place), None))

    @rule(side=sides)
    def assign_dataset(self, side):
        def act(ev):
            coco = getattr(ev, side)
            coco.dataset = coco.dataset | {"annotations": coco.dataset["annotations"][::-1]}

        self.step(act)

    @precondition(lambda self: any(self.reference.evalImgs))
    @rule(place=places)
    def edit_record(self, place):
        self.step(lambda ev: pick(filter(None, ev.evalImgs), place)["dtMatches"].fill(0))

    @precondition(lambda self: self.reference.evalImgs)
    @rule(place=places)
    def assign_records(self, place):
        def act(ev):
            ev.evalImgs = [None if n % 3 == place % 3 else record for n, record in enumerate(ev.evalImgs)]

        self.step(act)

    @precondition(lambda self: self.reference.ious)
    @rule()
    def assign_ious(self):
        self.step(lambda ev: setattr(ev, "ious", {cell: v / 2 if len(v) else v for cell, v in ev.ious.items()}))

    # Overrides and copies

    @precondition(lambda self: not self.is_overridden())
    @rule(name=st.sampled_from(list(OVERRIDES)), on_instance=st.booleans())
    def override_stage(self, name, on_instance):
        self.step(lambda ev: override(ev, name, on_instance))

    def is_overridden(self):
        return type(self.reference) is not REFERENCE.COCOeval or bool(OVERRIDES.keys() & vars(self.reference))

    @precondition(lambda self: not self.is_overridden())
    @rule(how=st.sampled_from(["copy", "deepcopy", "pickle"]))
    def clone_evaluator(self, how):
        self.replace(lambda _, ev: CLONES[how](ev))

    @rule(side=sides, how=st.sampled_from(["copy", "deepcopy", "pickle"]))
    def clone_coco(self, side, how):
        self.step(lambda ev: setattr(ev, side, CLONES[how](getattr(ev, side))))


TestBothLibraries = BothLibraries.TestCase
TestBothLibraries.settings = settings(max_examples=250, stateful_step_count=20)
