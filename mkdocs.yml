site_name: Serrate
site_description: A compiler for ragged arrays in Python

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guide:
      - Arrays: arrays.md
      - Data in and out: data.md
      - Ops on arrays: ops.md
      - Compiling functions: compiling.md
      - The Python that compiles: python.md
      - Records, nulls and time: records.md
      - Strings: strings.md
      - Gradients: gradients.md
      - Data larger than memory: large.md
      - The command: cli.md
      - Defining an op: opdef.md
  - Coming from:
      - Awkward: from-awkward.md
      - tf.ragged: from-tensorflow.md
      - Numba: from-numba.md
  - Programs as data:
      - Control-flow graphs: cfg.md
      - Control-flow programs: programs.md
      - Learning to execute: ipagnn.md
  - Reference:
      - API: api.md
      - Ops: reference.md
      - Math functions: math.md
      - Limits: limits.md
  - Performance: performance.md
  - Architecture: architecture.md

theme:
  name: material
  font: false  # the reader's own fonts, so that no page loads anything from another site
  icon:
    logo: material/saw-blade
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
      toggle: {icon: material/weather-night, name: Switch to dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
      toggle: {icon: material/weather-sunny, name: Switch to light}
  features:
    - navigation.footer
    - navigation.sections
    - navigation.top
    - search.highlight
    - toc.follow

extra_css:
  - style.css

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      separator: '[\s\-.,()`]+'  # so that `softmax` finds `sr.softmax`
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
