site_name: lusjax
site_description: Lung ultrasound in JAX
use_directory_urls: false  # so that site/index.html opens from a disk
exclude_docs: |
  /_site/
theme:
  name: material
  font: false  # no request to another host
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}
hooks: [docs/_site/files.py, docs/_site/reference.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/_site/shared_meanings.py]
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            docstring_options: {warnings: false}
markdown_extensions:
  - attr_list
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight
  - pymdownx.superfences
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorials:
      - tutorials/study.md
      - tutorials/learning.md
      - tutorials/physics.md
  - Guides:
      - guides/blines.md
      - guides/studies.md
      - guides/report.md
      - guides/review.md
      - guides/evaluation.md
      - guides/fitting.md
      - guides/aeration.md
      - guides/rf.md
      - guides/simulation.md
      - guides/anatomy.md
      - guides/datasets.md
      - guides/training.md
      - guides/reproduce.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/api.md
      - reference/formats.md
      - reference/readers.md
      - CHANGELOG.md
      - CONTRIBUTING.md
  - Explanation:
      - explanation/lung-ultrasound.md
      - explanation/screens.md
      - explanation/detector.md
      - explanation/cpsnet.md
      - explanation/luna.md
      - explanation/solvers.md
      - explanation/architecture.md
      - Model cards:
          - models/cpsnet.md
          - models/lungnet.md
          - models/textnet.md
          - models/luna.md
      - Results:
          - results/blines.md
          - results/phantoms.md
          - results/pleura.md
          - results/screens.md
          - results/studies.md
          - results/simulation.md
          - results/papers.md
          - results/speed.md
