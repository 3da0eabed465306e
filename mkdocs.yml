site_name: adv-drive
theme:
  name: readthedocs
  highlightjs: false # It would be fetched from the internet.
use_directory_urls: false
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            docstring_section_style: list
            docstring_options: { returns_multiple_items: false }
            filters: ["!^_", "!^(forward|dump_logs|[gs]et_extra_state)$"] # Torch and SB3 document these.
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Testing a policy:
      - Attacking a policy: attack.md
      - Reading a report: report.md
      - The search: search.md
      - Whose fault is a crash: blame.md
      - Regression tests: retest.md
      - Planners: planners.md
      - Conduct: conduct.md
      - Standard suites: suites.md
  - Training:
      - The command: training.md
      - Hardening a driver: harden.md
      - Algorithms: algorithms.md
  - Environments:
      - AdvWaymo-v0: environment.md
      - Observations and perception: observations.md
      - Adversaries and shields: adversaries.md
      - AdvGoose-v0: goose.md
      - AdvACC-v0, ACCFollower-v0: acc.md
      - SafeUnicycle-v0, SafeCars-v0: safe_rl.md
      - Intersim-v0, SafeIntersim-v0: imitation.md
  - Data:
      - Scenes, splits and the cache: data.md
      - Tables of tracks: tables.md
      - Datasets: formats.md
      - Lanelet2 maps: maps.md
      - Export: export.md
  - API reference:
      - api/testing.md
      - api/planners.md
      - api/scenes.md
      - api/training.md
      - api/extending.md
  - About:
      - Results: results.md
      - Limits: limits.md
      - Glossary: glossary.md
      - Extending: extending.md
      - Architecture: architecture.md
      - Citations: citations.md
