"""The engine behind the drop-ins: between columns, and the dicts and records of the imitated packages.

This package alone knows whether an object has been built yet. `lazy` is the mechanism, and `sources` applies it to
datasets. An evaluator goes through `prepare`, `stages` and `accumulate`, which serve every imitated package. What
differs between the packages is in a `Dialect`.
"""
