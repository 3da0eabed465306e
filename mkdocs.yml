site_name: adv-drive
theme:
  name: readthedocs
  highlightjs: false # It would be fetched from the internet.
use_directory_urls: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start: index.md
  - Attacking a policy: attack.md
  - Reading a report: report.md
  - The search: search.md
  - Regression tests: retest.md
  - Whose fault is a crash: blame.md
  - Planners: planners.md
  - Conduct: conduct.md
  - Standard suites: suites.md
  - Environments:
      - AdvWaymo-v0: environment.md
      - Observations and perception: observations.md
      - Adversaries and shields: adversaries.md
      - AdvGoose-v0: goose.md
      - AdvACC-v0, ACCFollower-v0: acc.md
      - SafeUnicycle-v0, SafeCars-v0: safe_rl.md
      - Intersim-v0, SafeIntersim-v0: imitation.md
  - Algorithms: algorithms.md
  - Data:
      - Scenes, splits and the cache: data.md
      - Tables of tracks: tables.md
      - Datasets: formats.md
      - Lanelet2 maps: maps.md
      - Export: export.md
  - The command: training.md
  - Results: results.md
  - Architecture: architecture.md
  - Glossary: glossary.md
  - Extending: extending.md
  - Limits: limits.md
  - Citations: citations.md
