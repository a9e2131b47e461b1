# `make docs` has Zensical build the manual into build/site. The site loads nothing from the network. It opens
# from disk, but its search needs a server, such as `.venv/bin/zensical serve`.
site_name: hotcoco
site_dir: build/site
use_directory_urls: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences:
      relaxed_headers: true  # For the labels that the tests read, as in `sh manual`.
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}  # numpydoc checks these, also where they are inherited.
            filters: public
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Getting started:
      - installing.md
      - tutorial.md
      - metrics.md
  - Score a model:
      - cli.md
      - evaluating.md
      - formats.md
      - training.md
      - masks.md
      - ci.md
  - Switch to hotcoco:
      - migrating.md
      - parity.md
      - frameworks.md
      - torchmetrics.md
      - compatibility.md
  - Understand the scores:
      - report.md
      - results.md
      - analysis.md
      - comparing.md
      - why-is-my-ap-low.md
  - Other benchmarks and tasks:
      - ultralytics.md
      - lvis.md
      - voc.md
      - oriented-boxes.md
      - keypoints.md
      - panoptic.md
      - semantic.md
      - tracking.md
      - video.md
      - build-your-own-metric.md
  - API reference:
      - reference/index.md
      - reference/evaluation.md
      - reference/result.md
      - reference/analysis.md
      - reference/io.md
      - reference/pycocotools.md
      - reference/tasks.md
      - reference/rle.md
      - reference/primitives.md
      - reference/package.md
  - About:
      - performance.md
      - architecture.md
