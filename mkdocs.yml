site_name: mammo API reference
docs_dir: docs/reference
strict: true
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [kernels/src, packages/*/src]
          options:
            docstring_options:
              warn_missing_types: false
            members_order: __all__
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
markdown_extensions:
  - pymdownx.superfences
