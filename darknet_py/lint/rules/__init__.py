"""The rules, by the kind of file that they read. `darknet_py.lint.catalogue` lists them."""
