"""The sources of the shipped cfgs. `python -m darknet_py.cfg.zoo FOLDER` writes them out."""
